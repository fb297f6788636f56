package rig

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/sim"
)

// User is the ID of the user that a rootless rig runs podman as.
const User = 4242

// Rootless makes podman run as an ordinary user from now on.
func (r *Rig) Rootless() *Rig {
	r.tb.Helper()
	need.Program(r.tb, "newuidmap")
	r.WriteFile("/etc/passwd", r.ReadFile("/etc/passwd")+fmt.Sprintf("tester:x:%d:%[1]d::/run/tester:/bin/sh\n", User))
	r.WriteFile("/etc/group", r.ReadFile("/etc/group")+fmt.Sprintf("tester:x:%d:\n", User))
	r.WriteFile("/etc/subuid", "tester:200000:65536\n")
	r.WriteFile("/etc/subgid", "tester:200000:65536\n")
	r.WriteFile("/run/tester/.config/containers/storage.conf", "[storage]\ndriver = \"vfs\"\n")
	// Rootless runtimes take a node from the path that it has in the container.
	r.Must("sh", "-c", `mkdir -p "$0/dev" && cp -a "$0/dev/." /dev && mkdir -m 700 /run/tester/run && chown -R $1:$1 /run/tester`, r.Host.Root, fmt.Sprint(User))
	r.asUser = []string{"setpriv", fmt.Sprint("--reuid=", User), fmt.Sprint("--regid=", User), "--clear-groups",
		"env", "-C", "/", "HOME=/run/tester", "XDG_RUNTIME_DIR=/run/tester/run"}
	return r
}

// Podman runs any podman command.
func (r *Rig) Podman(args ...string) (string, error) {
	return r.Try(slices.Concat(r.asUser, []string{"podman"}, args)...)
}

// Import makes a podman image of a root, and returns its name.
func (r *Rig) Import(root *sim.Host, flags ...string) string {
	r.tb.Helper()
	archive := Dir(r.tb) + "/image.tar"
	r.Must("tar", "-C", root.Root, "-cf", archive, ".")
	out, err := r.Podman(slices.Concat([]string{"import", "--quiet"}, flags, []string{archive})...)
	Check(r.tb, err)
	return strings.TrimPrefix(strings.TrimSpace(out), "sha256:")
}

// Run is `podman run --rm` with these arguments.
func (r *Rig) Run(args ...string) (string, error) {
	if r.asUser == nil {
		return r.podman.Run(args...)
	}
	return r.Podman(append([]string{"run", "--rm", "--network=none"}, args...)...)
}

// Keep is Run for a container that stays, under this name, when it ends.
func (r *Rig) Keep(name string, args ...string) (string, error) {
	return r.Run(append([]string{"--rm=false", "--name=" + name}, args...)...)
}

// Answers maps questions for /probe, such as "load libcuda.so.1", to its answers.
type Answers map[string]string

// Command returns the command that asks the questions.
func (a Answers) Command() []string {
	command := []string{"/probe"}
	for _, question := range slices.Sorted(maps.Keys(a)) {
		verb, subject, _ := strings.Cut(question, " ")
		command = append(command, verb, subject)
	}
	return command
}

// Compare fails the test for each answer in output that differs. Nodes may be in any order.
func (a Answers) Compare(tb testing.TB, output string) {
	tb.Helper()
	for question, want := range a {
		_, rest, found := strings.Cut("\n"+output, "\n"+question+":")
		got, _, _ := strings.Cut(rest, "\n")
		if got = strings.TrimSpace(got); strings.HasPrefix(question, "nodes ") {
			got, want = sortedWords(got), sortedWords(want)
		}
		if !found {
			tb.Errorf("%s: no answer in %q", question, output)
		} else if got != want {
			tb.Errorf("%s: got %q, want %q", question, got, want)
		}
	}
}

func sortedWords(s string) string { return strings.Join(slices.Sorted(strings.FieldsSeq(s)), " ") }

// Expect starts a container on root with podman's flags, and compares what it finds.
func (r *Rig) Expect(root *sim.Host, want Answers, flags ...string) {
	r.tb.Helper()
	r.ExpectOf(want, append(flags, "--rootfs", root.Root)...)
}

// ExpectOf is Expect for arguments that end with an image.
func (r *Rig) ExpectOf(want Answers, args ...string) {
	r.tb.Helper()
	output, err := r.Run(append(args, want.Command()...)...)
	Check(r.tb, err)
	want.Compare(r.tb, output)
}

// Refused checks that a container does not start, and that the engine shows each of the words.
func (r *Rig) Refused(root *sim.Host, words []string, flags ...string) {
	r.tb.Helper()
	_, err := r.Run(append(flags, "--rootfs", root.Root, "/probe")...)
	WantError(r.tb, err, words...)
}

// WantError checks that a program failed and printed each of the words.
func WantError(tb testing.TB, err error, words ...string) {
	tb.Helper()
	if err == nil {
		tb.Fatalf("it succeeded; want a failure with %q", words)
	}
	// The first line repeats the command.
	_, printed, _ := strings.Cut(err.Error(), "\n")
	for _, word := range words {
		if !strings.Contains(printed, word) {
			tb.Errorf("want %q in: %v", word, err)
		}
	}
}
