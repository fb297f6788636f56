package packages_test

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/sim"
)

const spec = "/run/cdi/davit-vendor.com-gpu.json"

// manager is a package manager's command lines.
type manager struct {
	format, pattern, compat string
	install, remove, purge  []string
}

var rpm = []string{"rpm", "--dbpath=/var/lib/rpm-test"}

var managers = []manager{
	{
		"deb", "davit_*_" + runtime.GOARCH + ".deb", "davit-nvidia-compat_*.deb",
		[]string{"dpkg", "--no-triggers", "--force-confdef", "--install"}, []string{"dpkg", "--no-triggers", "--remove"}, []string{"dpkg", "--no-triggers", "--purge"},
	},
	{
		"rpm", "davit-1*." + map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH] + ".rpm", "davit-nvidia-compat-*.rpm",
		slices.Concat(rpm, []string{"--upgrade"}), slices.Concat(rpm, []string{"--erase"}), nil,
	},
}

// mock builds a package that holds only the given nfpm settings.
func (pm manager) mock(t *testing.T, name, settings string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name+"."+pm.format)
	mustShell(t, `printf '%s\n' "$2" >"$3.yaml"; "$1" package --config "$3.yaml" --target "$3"`, need.Tool(t, "nfpm/nfpm"),
		"name: "+name+"\narch: all\nversion: 1.0.0\nmaintainer: a <a@example.com>\n"+settings, path)
	return path
}

// prepare tells rpm, whose database is empty here, what the system has.
func (pm manager) prepare(t *testing.T, m *daemons.Machine) {
	need.Program(t, pm.install[0])
	if pm.format == "rpm" {
		m.Must(append(pm.install, pm.mock(t, "system", "provides: [glibc = 2.28, /bin/sh, coreutils, grep, sed]"))...)
	}
}

// addDriver gives the machine a simulated vendor's nodes, files and config block.
func addDriver(t *testing.T, m *daemons.Machine) {
	t.Helper()
	need.Program(t, "gcc")
	host, err := sim.Build(t.TempDir(), sim.Scenario{Declared: &sim.Declared{Numbers: []int{0, 1}}})
	if err != nil {
		t.Fatal(err)
	}
	m.Must("sh", "-ec", `cp -a "$0"/dev/vendor* /dev; cp -a "$0/opt/vendor" /opt; mkdir -p /etc/davit; cp -r "$1" /etc/davit`,
		host.Root, filepath.Join(filepath.Dir(host.ConfigFile()), "config.d"))
}

var useDevice = []string{"sh", "-c", "test -c /dev/vendor1 && test ! -e /dev/vendor0 && vendor-smi && cat /opt/vendor/share/table.txt"}

const deviceOutput = "vendor-smi 1.2.3\nvendor table\n"

func runWithDevice(t *testing.T, p daemons.Podman, request string) {
	t.Helper()
	if out, err := p.Run(append([]string{request, "--rootfs", daemons.BusyboxRoot(t)}, useDevice...)...); err != nil || out != deviceOutput {
		t.Fatalf("got %q, %v", out, err)
	}
}

func exists(m *daemons.Machine, path string) bool {
	_, err := os.Lstat(m.Path(path))
	return err == nil
}

// notOurs matches where the package managers keep their records, and podman those of each container.
var notOurs = regexp.MustCompile(`^/(var/(lib/(dpkg|rpm-test|containers)|log|cache)|run/(containers|libpod|crun|runc|lock|home|mount|blkid))(/|$)`)

func TestLifeOfAPackage(t *testing.T) {
	for _, pm := range managers {
		t.Run(pm.format, func(t *testing.T) {
			first, newer := built(t, "first/dist/"+pm.pattern), built(t, "newer/dist/"+pm.pattern)
			p := daemons.NewPodman(t)
			pm.prepare(t, p.Machine)
			addDriver(t, p.Machine)
			const dockerConfig, otherConfig = "{\n\t\"debug\": true\n}\n", "version = 2 # mine\n"
			p.WriteFile("/etc/docker/daemon.json", dockerConfig)
			p.WriteFile("/opt/other containerd.toml", otherConfig)
			p.Must("mkdir", "-p", "/etc/containers/oci/hooks.d")
			// What podman writes for itself depends on which of its helpers the machine has. It does so at its first run.
			if _, err := p.Run("--rootfs", daemons.BusyboxRoot(t), "true"); err != nil {
				t.Fatal(err)
			}
			before := p.Written()
			const engineConfigs = "find /etc/docker /etc/containers /etc/containerd /etc/crio -type f 2>/dev/null | sort | xargs sha256sum"
			untouched := p.Must("sh", "-c", engineConfigs)

			p.Must(append(pm.install, first)...)
			commit := strings.TrimSpace(mustShell(t, "git -C origin rev-parse --short=12 HEAD"))
			if version := p.Must("davit", "--version"); !strings.Contains(version, "1.0.0") || !strings.Contains(version, commit) {
				t.Errorf("version: %s", version)
			}
			if p.Must("sh", "-c", engineConfigs) != untouched {
				t.Error("installing changed an engine's config")
			}
			runWithDevice(t, p, "--device=vendor.com/gpu=1")
			// At daemon-reload, systemd rebuilds a container's device filter from these names.
			if node := p.Must("readlink", "-e", "/dev/char/240:1"); node != "/dev/vendor1\n" {
				t.Errorf("/dev/char/240:1 leads to %q", node)
			}

			p.Must("davit", "configure", "docker", "--wrapper")
			p.Must("davit", "configure", "containerd", "--wrapper", "--config-file", "/opt/other containerd.toml")
			p.Must("davit", "configure", "crio", "--wrapper")
			p.Must("davit", "configure", "podman", "--wrapper")
			runWithDevice(t, p, "--env=VENDOR_VISIBLE_DEVICES=1")
			running, err := p.Run("--detach", "--stop-timeout=0", "--device=vendor.com/gpu=1", "--rootfs", daemons.BusyboxRoot(t), "sleep", "600")
			if err != nil {
				t.Fatal(err)
			}
			running = strings.TrimSpace(running)
			p.Must("ln", "-s", "/usr/share/davit/hooks.d/prestart/davit-prestart.json", "/etc/containers/oci/hooks.d")
			edited := p.ReadFile("/etc/davit/config.toml") + "# mine\n"
			p.WriteFile("/etc/davit/config.toml", edited)

			p.Must(append(pm.install, newer)...)
			if !strings.Contains(p.Must("davit", "--version"), "1.0.1") || p.ReadFile("/etc/davit/config.toml") != edited {
				t.Error("the upgrade must replace the programs and keep the config")
			}
			if !strings.Contains(p.ReadFile("/etc/docker/daemon.json"), "davit-runtime") {
				t.Error("the upgrade took the wrapper out")
			}
			if out := p.Must(append([]string{"podman", "exec", running}, useDevice...)...); out != deviceOutput {
				t.Errorf("the running container says %q", out)
			}
			p.Must("podman", "rm", "--force", running)
			runWithDevice(t, p, "--device=vendor.com/gpu=1")

			p.Must(append(pm.remove, "davit")...)
			if exists(p.Machine, spec) || p.Must("sh", "-c", engineConfigs) != untouched || p.ReadFile("/opt/other containerd.toml") != otherConfig {
				t.Error("removal must take the specs away and restore every engine's config")
			}
			if pm.purge != nil {
				p.Must(append(pm.purge, "davit")...)
			} else {
				// rpm keeps what a user wrote, and the default that it set aside at the upgrade.
				p.Must("rm", "/etc/davit/config.toml.rpmsave", "/etc/davit/config.toml.rpmnew")
			}
			for _, path := range p.Written() {
				if info, err := os.Stat(path); (err != nil || !info.IsDir() || strings.Contains(path, "davit")) &&
					!slices.Contains(before, path) && !notOurs.MatchString(path) && !isSharedDirectory(path) {
					t.Errorf("%s is left", path)
				}
			}
			if _, err := p.Run("--rootfs", daemons.BusyboxRoot(t), "true"); err != nil {
				t.Error(err)
			}
		})
	}
}

// isSharedDirectory matches directories that an rpm puts files in, and leaves to the system's own packages.
func isSharedDirectory(path string) bool {
	return slices.Contains([]string{"/usr/share/licenses", "/usr/share/zsh/site-functions", "/usr/share/fish/vendor_completions.d"}, path)
}

func TestInstallsOnAHostWithoutDevicesOrWithABrokenConfig(t *testing.T) {
	for _, pm := range managers {
		m := daemons.NewMachine(t)
		pm.prepare(t, m)
		m.Must(append(pm.install, built(t, "first/dist/"+pm.pattern))...)
		m.Must("davit", "generate")
		m.WriteFile("/etc/davit/config.d/broken.toml", "[")
		m.WriteFile("/etc/docker/daemon.json", "{")
		m.Must(append(pm.install, built(t, "newer/dist/"+pm.pattern))...)
		m.Must(append(pm.remove, "davit")...)
	}
}

// The toolkit here is a package with its name, program names and spec file, for the simulated kind.
func TestBesideAndInPlaceOfNVIDIAsToolkit(t *testing.T) {
	const theirSpec = `cdiVersion: 0.5.0
kind: vendor.com/gpu
devices: [{name: "0", containerEdits: {hooks: [{hookName: createContainer, path: /usr/bin/nvidia-cdi-hook}]}}]
`
	for _, pm := range managers {
		for _, davitFirst := range []bool{true, false} {
			davit, compat := built(t, "first/dist/"+pm.pattern), built(t, "first/dist/"+pm.compat)
			m := daemons.NewMachine(t)
			pm.prepare(t, m)
			addDriver(t, m)
			contents := "contents:\n"
			for _, program := range []string{"container-runtime", "container-runtime-hook", "cdi-hook", "ctk"} {
				contents += "- {src: /usr/bin/true, dst: /usr/bin/nvidia-" + program + "}\n"
			}
			if davitFirst {
				m.Must(append(pm.install, davit)...)
			}
			m.Must(append(pm.install, pm.mock(t, "nvidia-container-toolkit", contents))...)
			m.WriteFile("/run/cdi/nvidia.yaml", theirSpec)
			if davitFirst {
				startService(t, m)
			} else {
				m.Must(append(pm.install, davit)...)
			}
			waitFor(m, spec, false)
			if m.ReadFile("/run/cdi/nvidia.yaml") != theirSpec {
				t.Errorf("%s: the toolkit's spec has changed", pm.format)
			}

			// dpkg swaps the two by itself. rpm leaves that to dnf.
			if pm.format == "rpm" {
				if _, err := m.Try(append(pm.install, compat)...); err == nil || !strings.Contains(err.Error(), "conflicts with") {
					t.Errorf("installing beside the toolkit: %v", err)
				}
				m.Must(append(pm.remove, "nvidia-container-toolkit")...)
			}
			m.Must(append(pm.install, compat)...)
			if !exists(m, spec) || !strings.Contains(m.Must("nvidia-ctk", "cdi", "list"), "vendor.com/gpu=1\n") {
				t.Errorf("%s: Davit has not taken over", pm.format)
			}
			if got := m.Must("readlink", "-e", "/usr/bin/nvidia-container-runtime", "/usr/bin/nvidia-container-runtime-hook"); got != "/usr/bin/davit-runtime\n/usr/bin/davit-hook\n" {
				t.Errorf("%s: the toolkit's names lead to %q", pm.format, got)
			}
		}
	}
}

func TestMakeInstallFromAClone(t *testing.T) {
	clone := built(t, "first")
	p := daemons.NewPodman(t)
	addDriver(t, p.Machine)
	goEnv := strings.Fields(mustShell(t, `for v in GOCACHE GOMODCACHE GOFLAGS; do echo "$v=$(go env $v)"; done`))
	makeIn := slices.Concat([]string{"env", "PATH=" + os.Getenv("PATH")}, goEnv, []string{"make", "-C", clone, "VERSION=1.0.0"})
	p.Must(append(makeIn, "install")...)
	p.Must("/usr/local/bin/davit", "generate")
	runWithDevice(t, p, "--device=vendor.com/gpu=1")
	p.Must("/usr/local/bin/davit", "configure", "docker", "--wrapper")
	p.Must(append(makeIn, "uninstall")...)
	for _, path := range []string{spec, "/etc/docker", "/etc/davit/config.toml", "/usr/local/bin/davit"} {
		if exists(p.Machine, path) {
			t.Errorf("%s is left", path)
		}
	}
}

func TestRunsOnRHEL8sCLibrary(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("that library is set up for amd64 only")
	}
	lib := need.Tool(t, "glibc-2.28/x86_64-conda-linux-gnu/sysroot/lib64")
	m := installed(t)
	addDriver(t, m)
	// A root with nothing of this machine's but /dev and /proc.
	root := t.TempDir()
	out := m.Must("sh", "-ec", `cd "$0"; mkdir -p dev proc etc opt usr/bin lib64
		cp -L "$1"/ld-linux* "$1"/libc.so.6 "$1"/libdl.so.2 "$1"/libpthread.so.0 lib64
		cp /usr/bin/davit* usr/bin; cp -r /etc/davit etc; cp -r /opt/vendor opt
		mount --rbind /dev dev; mount -t proc proc proc; trap 'umount -l dev proc' EXIT
		chroot . /usr/bin/davit generate --stdout`, root, lib)
	if !strings.Contains(out, "/dev/vendor1") {
		t.Error(out)
	}
}
