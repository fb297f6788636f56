package host

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/sim"
)

func TestTheLogGivesOnlyTheKernelsWholeRecords(t *testing.T) {
	h := &sim.Host{Root: t.TempDir()}
	h.Write("/dev/kmsg", "6,1,5,-;first; with a semicolon\n SUBSYSTEM=pci\n DEVICE=+pci:0000:03:00.0\n"+
		"12,2,6,-;from a process\n4,3,7,-,caller=T1;a newer header\nnoise\n4,-4,7,-;negative\n4,5,8,-;cut ")
	log, err := OpenKernelLog(hostfs.FS(h.Root))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	want := func(want ...string) {
		t.Helper()
		var got []string
		log.Read(func(r Record) { got = append(got, r.Message) })
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	want("first; with a semicolon", "a newer header")
	want()
	file, err := os.OpenFile(h.Path("/dev/kmsg"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	_, _ = file.WriteString("short\n")
	want("cut short")
}

func TestAnotherDeviceIsNotReadAsTheLog(t *testing.T) {
	need.Root(t)
	h := &sim.Host{Root: t.TempDir()}
	h.Node("/dev/kmsg", 1, 5) // /dev/zero, which never ends
	if _, err := OpenKernelLog(hostfs.FS(h.Root)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestARecordsTimeCountsFromTheBoot(t *testing.T) {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	uptime := time.Duration(now.Nano())
	for ahead, age := range map[time.Duration]time.Duration{-48 * time.Hour: 48 * time.Hour, 48 * time.Hour: 0} {
		if got := time.Since(Record{uptime: uptime + ahead}.Time()).Round(time.Hour); got != age {
			t.Errorf("got %s, want %s", got, age)
		}
	}
}

func FuzzRecord(f *testing.F) {
	f.Add("4,3,7,-,caller=T1;NVRM: Xid (PCI:0000:01:00): 79, gone\n")
	f.Add("12,2,6,-;from a process\n")
	f.Fuzz(func(t *testing.T, line string) {
		priority, _, _ := strings.Cut(line, ",")
		record, ok := parseRecord(line)
		if ok && (len(strings.TrimLeft(priority, "0")) > 1 || record.Time().After(time.Now())) {
			t.Errorf("got %+v", record)
		}
	})
}
