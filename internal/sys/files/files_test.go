package files

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestDecodeText(t *testing.T) {
	for input, want := range map[string]string{
		"":                              "",
		"a":                             "a",
		"not \xff UTF-8":                "not \xff UTF-8",
		"\ufeffa\xff":                   "a\xff",
		"\xff\xfea\x00\xe9\x00":         "aé",
		"\xfe\xff\x00a\xd8\x3d\xde\x00": "a\U0001F600",
		"\xff\xfea\x00b":                "a\ufffd", // half a character is not dropped without a trace
	} {
		if got, err := DecodeText([]byte(input)); err != nil || string(got) != want {
			t.Errorf("%q gives %q, %v; want %q", input, got, err, want)
		}
	}
}

type note struct {
	Version int    `json:"version"`
	Text    string `json:"text"`
}

var noteFormat = Versioned[note]{Newest: 2, Mode: 0o640, IfDamaged: "write it again"}

func TestVersionedRefusesWhatItCannotRead(t *testing.T) {
	for content, want := range map[string]string{
		`{"version": 3, "text": []}`: "upgrade Davit",
		`{"format": 3}`:              "upgrade Davit",
		`{"version": 2, "text": []}`: "write it again",
		`{"version": 2} and more`:    "write it again",
		`{"text": "a"}`:              "write it again",
		`null`:                       "write it again",
		``:                           "write it again",
	} {
		err := noteFormat.Decode("note.json", []byte(content), &note{Version: 1})
		if err == nil || !strings.HasPrefix(err.Error(), "note.json") || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}

func TestVersionedReadsWhatItWrote(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "note.json")
	got := note{Text: "default"}
	if err := noteFormat.Read(path, &got); err != nil || got.Text != "default" {
		t.Errorf("a missing file gives %v, %v", got, err)
	}
	want := note{1, "stored"}
	if err := errors.Join(noteFormat.Write(path, want), noteFormat.Read(path, &got)); err != nil || got != want {
		t.Fatalf("got %v, %v", got, err)
	}
	if info, _ := os.Stat(path); info.Mode() != noteFormat.Mode {
		t.Errorf("its mode is %v", info.Mode())
	}
}

func TestLock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "lock")
	held, err := Lock(path)
	if err != nil {
		t.Fatal(err)
	}
	if info, _ := held.Stat(); info.Mode()&0o077 != 0 {
		t.Errorf("with the mode %v, another user can hold it", info.Mode())
	}
	if _, err := TryLock(path); !errors.Is(err, unix.EWOULDBLOCK) {
		t.Errorf("a second holder gets %v", err)
	}
	held.Close()
	if err := os.Symlink(path, path+".link"); err != nil {
		t.Fatal(err)
	}
	if _, err := TryLock(path + ".link"); !errors.Is(err, unix.ELOOP) {
		t.Errorf("a symlink gives %v", err)
	}
	if held, err = TryLock(path); err != nil {
		t.Fatalf("after its release: %v", err)
	}
	held.Close()
}

func TestLockUntilWaitsForTheLockOrTheContext(t *testing.T) {
	path := t.TempDir() + "/lock"
	held, err := Lock(path)
	if err != nil {
		t.Fatal(err)
	}
	brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := LockUntil(brief, path); err == nil {
		t.Error("the lock was given twice")
	}
	time.AfterFunc(10*time.Millisecond, func() { held.Close() })
	lock, err := LockUntil(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	lock.Close()
}
