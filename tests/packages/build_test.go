// Package packages_test builds the packages from a clone, and tries them with the distributions' own tools.
package packages_test

import (
	"debug/elf"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/need"
)

var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "davit-packages"); err != nil {
		panic(err)
	}
	status := m.Run()
	_ = os.RemoveAll(scratch)
	os.Exit(status)
}

// shell runs a script in the scratch directory, with arguments from $1 on.
func shell(script string, args ...string) (string, error) {
	cmd := exec.Command("bash", append([]string{"-euo", "pipefail", "-c", script, "script"}, args...)...)
	cmd.Dir = scratch
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", script, err, out)
	}
	return string(out), err
}

func mustShell(t *testing.T, script string, args ...string) string {
	t.Helper()
	out, err := shell(script, args...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// build commits the working tree to a repository of its own, and builds in clones of that: release 1.0.0
// in "first" and again in "second clone", and in "newer" a 1.0.1 with another default config.
var build = sync.OnceValues(func() (string, error) {
	checkout, err := filepath.Abs("../..")
	if err != nil {
		return "", err
	}
	return shell(`
		unset MAKEFLAGS MAKELEVEL
		git init -q origin
		git -C "$1" ls-files -z --cached --others --exclude-standard | tar -C "$1" -c --null --ignore-failed-read -T - | tar -C origin -x --no-same-owner
		git -C origin add -A
		git -C origin -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm test
		git clone -q "file://$PWD/origin" first
		make -C first packages VERSION=1.0.0
		(umask 077; git clone -q "file://$PWD/origin" "second clone"; TZ=Asia/Tokyo make -C "second clone" packages VERSION=1.0.0)
		git clone -q "file://$PWD/origin" newer
		echo '# a new default' >>newer/packaging/config.toml
		make -C newer packages VERSION=1.0.1 ARCHES="$2"`, checkout, runtime.GOARCH)
})

// built returns the one file of a clone that matches the pattern.
func built(t *testing.T, pattern string) string {
	t.Helper()
	need.Tool(t, "nfpm/nfpm")
	need.Program(t, "git")
	if _, err := build(); err != nil {
		t.Fatal(err)
	}
	matches, _ := filepath.Glob(filepath.Join(scratch, pattern))
	if len(matches) != 1 {
		t.Fatalf("%s matches %q", pattern, matches)
	}
	return matches[0]
}

func TestTwoBuildsAreTheSameBytes(t *testing.T) {
	built(t, "first/dist/SHA256SUMS")
	checked := mustShell(t, `cd "second clone/dist"; sha256sum -c ../../first/dist/SHA256SUMS; cmp SHA256SUMS ../../first/dist/SHA256SUMS`)
	// For two architectures a deb, an rpm, a tarball and an SBOM, and the optional package in two formats.
	if n := strings.Count(checked, ": OK"); n != 10 {
		t.Errorf("%d files:\n%s", n, checked)
	}
}

func TestTarballsHoldTheirArchitectureAndMatchTheSBOM(t *testing.T) {
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		dir := t.TempDir()
		mustShell(t, `tar -xf "$1" --strip-components=1 -C "$2"`, built(t, "first/dist/*-"+arch+".tar.gz"), dir)
		var bom struct {
			Components []struct {
				Name   string
				Hashes []struct{ Content string }
			}
		}
		if err := json.Unmarshal([]byte(mustShell(t, `cat "$1"`, built(t, "first/dist/*-"+arch+".cdx.json"))), &bom); err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, component := range bom.Components {
			names = append(names, component.Name)
			for _, hash := range component.Hashes {
				mustShell(t, `sha256sum -c <<<"$1  $2"`, hash.Content, filepath.Join(dir, "bin", component.Name))
			}
		}
		if !slices.Contains(names, "github.com/urfave/cli/v2") || slices.Contains(names, "k8s.io/cri-api") {
			t.Errorf("the SBOM must list what is linked in, and not what tests use: %q", names)
		}
		for _, program := range []string{"davit", "davit-hook", "davit-runtime"} {
			file, err := elf.Open(filepath.Join(dir, "bin", program))
			if err != nil {
				t.Fatal(err)
			}
			libraries, _ := file.ImportedLibraries()
			if file.Machine != machine || program != "davit" && len(libraries) > 0 || !slices.Contains(names, program) {
				t.Errorf("%s for %s: machine %v, libraries %q, SBOM %q", program, arch, file.Machine, libraries, names)
			}
			_ = file.Close()
		}
	}
}

func TestLintersFindNoErrors(t *testing.T) {
	need.Program(t, "lintian")
	need.Program(t, "rpmlint")
	built(t, "first/dist")
	t.Log(mustShell(t, `lintian --allow-root --fail-on error first/dist/*.deb`))
	// rpmlint unpacks with a plain cpio, and nfpm's archives have absolute names. Left alone,
	// it would install the files on the machine that runs it, and then check an empty directory.
	m := daemons.NewMachine(t)
	m.WriteFile("/run/bin/cpio", "#!/bin/sh\nexec "+need.Program(t, "cpio")+" --no-absolute-filenames \"$@\"\n")
	m.Must("chmod", "+x", "/run/bin/cpio")
	m.PrependPath("/run/bin")
	out := m.Must("sh", "-c", `rpmlint --config "$0"/packaging/lint/rpmlint.toml "$0"/dist/*.rpm`, built(t, "first"))
	if !strings.Contains(out, "3 packages and 0 specfiles checked; 0 errors") {
		t.Error(out)
	}
}

func TestManPagesAndCompletions(t *testing.T) {
	for _, program := range []string{"man", "zsh", "fish"} {
		need.Program(t, program)
	}
	share := built(t, "first/out/packages/amd64/root/usr/share")
	if warnings := mustShell(t, `for page in "$1"/man/man1/*; do LC_ALL=C.UTF-8 man --warnings -l "$page" >/dev/null; done`, share); warnings != "" {
		t.Error(warnings)
	}
	if page := mustShell(t, `LC_ALL=C man -M "$1/man" davit-configure`, share); !strings.Contains(page, "--config-file FILE") {
		t.Error(page)
	}
	for name, script := range map[string]string{
		"bash": `. "$1/bash-completion/completions/davit"; read -ra COMP_WORDS <<<"$2"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
			_davit davit "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"`,
		"fish": `HOME=$PWD fish --no-config -c 'source $argv[1]; complete -C $argv[2]' "$1/fish/vendor_completions.d/davit.fish" "$2" | cut -f 1`,
		"zsh": `zsh -fc 'fpath=($1); autoload _davit; words=(${=2}); CURRENT=$#words
			compadd() { shift; print -- ${(M)@:#$words[-1]*}; }; _davit' zsh "$1/zsh/site-functions" "$2"`,
	} {
		for typed, want := range map[string]string{
			"davit conf": "configure", "davit --root /x configure doc": "docker", "davit configure docker --dr": "--dry-run",
		} {
			if got := strings.TrimSpace(mustShell(t, script, share, typed)); got != want {
				t.Errorf("%s completes %q with %q", name, typed, got)
			}
		}
	}
}

func TestInstallAndUninstallHonourPrefixAndDestdir(t *testing.T) {
	built(t, "first")
	for prefix, wantConfig := range map[string]bool{"/usr": true, "/opt/davit": false} {
		dest := filepath.Join(t.TempDir(), "a b")
		mustShell(t, `umask 077; make -C first install VERSION=1.0.0 PREFIX="$1" DESTDIR="$2"`, prefix, dest)
		mustShell(t, `grep -q "^ExecStart=$1/bin/davit " "$2$1/lib/systemd/system/davit.service"
			grep -q "\"$1/bin/davit-hook\"" "$2$1"/share/davit/hooks.d/prestart/*.json
			test -z "$(grep -rIl -e @BINDIR@ -e "$2" "$2"; find "$2" -mindepth 1 ! -perm -o=r)"`, prefix, dest)
		if _, err := os.Stat(dest + "/etc/davit/config.toml"); (err == nil) != wantConfig {
			t.Errorf("%s: config: %v", prefix, err)
		}
		if left := mustShell(t, `make -s -C first uninstall PREFIX="$1" DESTDIR="$2" >/dev/null; find "$2" ! -type d -o -name '*davit*' ! -path "$2$1"`, prefix, dest); left != "" {
			t.Errorf("%s: left:\n%s", prefix, left)
		}
	}
}
