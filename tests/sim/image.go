package sim

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"

	"github.com/davit-project/davit/internal/driver/elfinfo"
)

// Image is a sort of container root. Each has /probe, which csrc/probe.c describes.
type Image string

// The images.
const (
	// Glibc has a shell, ldconfig and a loader cache, like Debian.
	Glibc Image = "glibc"
	// Distroless has glibc and nothing else: no shell, no cache, no ldconfig.
	Distroless Image = "distroless"
	// Musl has a shell, like Alpine.
	Musl Image = "musl"
)

// BuildImage makes a container root in dir from this machine's own C libraries and busybox.
func BuildImage(dir string, image Image) (*Host, error) {
	root := &Host{Root: dir}
	for _, name := range []string{"/etc", "/dev", "/proc", "/sys", "/run", "/tmp", "/var/tmp"} {
		root.Mkdir(name)
	}
	root.check(os.Chmod(dir, 0o755))
	root.Write("/etc/passwd", "root:x:0:0::/:/bin/sh\n")
	compiler, muslArch, loader := "gcc", "x86_64", "/lib64/ld-linux-x86-64.so.2"
	if runtime.GOARCH == "arm64" {
		muslArch, loader = "aarch64", "/lib/ld-linux-aarch64.so.1"
	}
	libDir := "/usr/lib/" + elfinfo.Native().Triplet()
	if image == Musl {
		compiler, loader = "musl-gcc", "/lib/ld-musl-"+muslArch+".so.1"
	} else {
		root.Mkdir("/usr/lib")
		root.Symlink("usr/lib", "/lib")
		root.Copy(libDir+"/libc.so.6", libDir+"/libc.so.6")
	}
	root.Copy(loader, loader)
	probe, err := CompileWith(compiler, "probe.c")
	root.check(err)
	root.Copy(probe, "/probe")
	if image != Distroless {
		root.addShell()
	}
	if image == Glibc {
		root.Copy("/sbin/ldconfig", "/sbin/ldconfig")
		root.Write("/etc/ld.so.conf", "include /etc/ld.so.conf.d/*.conf\n")
		root.Write("/etc/ld.so.conf.d/app.conf", "/opt/app/lib\n")
		root.Stub("/opt/app/lib/libapp.so.2.0", "libapp.so.2")
		root.Ldconfig()
	}
	return root, root.Err()
}

func (h *Host) addShell() {
	busybox, err := exec.LookPath("busybox")
	h.check(err)
	h.Copy(busybox, "/bin/busybox")
	h.Mkdir("/usr/bin")
	for _, name := range []string{"sh", "cat", "ls", "true", "sleep", "env", "grep", "find", "id", "mount", "wc",
		"echo", "test"} {
		h.Symlink("busybox", path.Join("/bin", name))
	}
}

// Copy brings a file of this machine in, as an executable.
func (h *Host) Copy(source, name string) {
	content, err := os.ReadFile(filepath.Clean(source))
	h.check(err)
	h.check(os.WriteFile(h.vacate(name), content, 0o755))
}

// Ldconfig runs this machine's ldconfig on the tree.
func (h *Host) Ldconfig(flags ...string) {
	if output, err := exec.Command("/sbin/ldconfig",
		append([]string{"-r", h.Root}, flags...)...).CombinedOutput(); err != nil {
		h.check(fmt.Errorf("ldconfig: %w: %s", err, output))
	}
}
