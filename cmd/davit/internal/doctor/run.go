package doctor

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	oci "github.com/opencontainers/runtime-spec/specs-go"
	library "tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/davit-project/davit/cmd/davit/internal/engines"
	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/request"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/programs"
)

// testContainer is a container that `doctor --run` starts. Its root holds only the static hook, so no image is pulled.
type testContainer struct {
	dir, root string
	device    string
	// flags are the engine's flags that ask for the device.
	flags, command []string
}

// requestFlags returns one list of flags for each way in which the engine can ask for a device, except those that the
// config refuses. --gpus is tried separately: only a container shows whether Docker was restarted after the hook
// was installed.
func (n engine) requestFlags(device devices.Device, policy config.Requests) (ways [][]string) {
	byVariable := "--env=" + request.Variable + "=" + device.QualifiedName()
	switch {
	case n.byWrapper && !n.byCDI && (!policy.Allowed(false) || !policy.VariablesAllowed()):
	case n.byWrapper && !n.byCDI && n.offeredAs != "":
		ways = append(ways, []string{"--runtime=" + n.offeredAs, byVariable})
	case n.byWrapper && !n.byCDI:
		ways = append(ways, []string{byVariable})
	case n.byCDI || !n.byGPUs:
		ways = append(ways, []string{"--device=" + device.QualifiedName()})
	}
	if n.byGPUs && device.Kind == hookcall.NVIDIAKind && policy.Allowed(false) {
		ways = append(ways, []string{"--gpus=device=" + device.Name})
	}
	return ways
}

// runContainers opens one device of each kind from a container of each engine that is ready.
func (c *checker) runContainers(ctx context.Context) {
	enginesToRun := c.enginesToRun(ctx)
	if len(enginesToRun) == 0 {
		c.report(Broken, "run", "--run", "it needs podman or Docker set up for devices, or else root and runc or crun",
			c.davit("doctor", "--run"))
	}
	for _, kind := range c.inventory.Kinds {
		first, found := lists.Find(c.inventory.OfKind(kind.Name), func(d devices.Device) bool {
			return d.InService() && !d.Split && d.Holder == nil
		})
		if !found {
			if slices.ContainsFunc(c.inventory.OfKind(kind.Name), func(d devices.Device) bool { return d.Holder != nil }) {
				c.report(OK, "run", kind.Name, "it was not tried, because containers hold all of its devices")
			}
			continue
		}
		nodes := lists.Map(neededNodes(first), first.ContainerPath)
		// Opening a shared node can have side effects, such as starting a display.
		// So open one only for a device that has no node of its own.
		if len(nodes) == 0 && len(kind.Shared.Nodes) > 0 {
			nodes = []string{kind.Shared.ContainerPath(kind.Shared.Nodes[0])}
		}
		for _, n := range enginesToRun {
			ways := n.requestFlags(first, c.Probe.Config.Requests)
			if len(ways) == 0 {
				c.report(OK, "run", first.QualifiedName(),
					n.String()+" was not tried, because it would ask by a variable, which the config refuses")
			}
			for _, flags := range ways {
				t := testContainer{device: first.QualifiedName(), flags: flags}
				c.reportRun(n, t, nodes, c.runContainer(ctx, n, t, nodes))
			}
		}
	}
}

func (c *checker) reportRun(n engine, t testContainer, nodes []string, err error) {
	container := "a container of " + n.String()
	fixes := []Fix{c.davit("explain", t.device).withNote("shows what it was to get; fix the other findings first")}
	if strings.HasPrefix(t.flags[0], "--gpus") {
		container += " with --gpus"
		fixes = slices.Insert(fixes, 0, restartDocker)
	}
	if err != nil {
		c.report(Broken, "run", t.device, container+" failed: "+err.Error(), fixes...)
	} else {
		c.report(OK, "run", t.device, container+" opened "+strings.Join(nodes, ", "))
	}
}

// enginesToRun returns the engines that can start a test container. Without any, it returns runc or crun instead.
// containerd and CRI-O start only pods, from images that a registry would have to serve.
func (c *checker) enginesToRun(ctx context.Context) []engine {
	ready := lists.Filter(c.engines, func(n engine) bool {
		return n.ready() && (n.Engine == engines.Podman || n.Engine == engines.Docker && c.mayUseDocker(ctx, n))
	})
	configured, _ := config.RuntimeProgram(c.Probe.ConfigFile) // a broken config is a finding already
	runtime, err := programs.Runtime(configured)
	if len(ready) == 0 && err == nil && os.Geteuid() == 0 {
		bare := engines.Installed{Engine: engines.Engine("bare " + filepath.Base(runtime)), Path: runtime}
		return []engine{{Installed: bare}}
	}
	return ready
}

// mayUseDocker is false for a user outside the docker group, which is no fault.
func (c *checker) mayUseDocker(ctx context.Context, docker engine) bool {
	_, err := programs.Output(ctx, nil, "docker", "version")
	if os.Geteuid() == 0 || err == nil || !strings.Contains(err.Error(), "permission denied") {
		return true
	}
	c.report(OK, "run", docker.String(), "it was not tried, because this user may not use its socket")
	return false
}

func (c *checker) runContainer(ctx context.Context, n engine, t testContainer, nodes []string) error {
	// /tmp is often mounted noexec.
	dir, err := os.MkdirTemp(cmp.Or(os.Getenv("TMPDIR"), "/var/tmp"), "davit-doctor-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	t.dir = dir
	t.root = filepath.Join(dir, "root")
	t.command = append([]string{"/" + hookcall.Program, "open"}, nodes...)
	if err := t.makeRoot(); err != nil {
		return err
	}
	switch n.Engine {
	case engines.Podman:
		return n.run(ctx, t, c.rootlessFlags)
	case engines.Docker:
		return n.run(ctx, t, nil)
	}
	return c.runBare(ctx, n.Path, t)
}

func (t testContainer) makeRoot() error {
	hook, err := programs.Sibling(hookcall.Program)
	if err != nil {
		return err
	}
	program, err := os.ReadFile(hook)
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Join(t.root, "etc"), 0o755),
		os.WriteFile(filepath.Join(t.root, hookcall.Program), program, 0o755))
}

// run starts a test container with the podman or docker command. The root goes in as an image,
// because SELinux lets no container run a program from a temporary directory.
func (n engine) run(ctx context.Context, t testContainer, userFlags []string) error {
	client := string(n.Engine)
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	if err := errors.Join(writer.AddFS(os.DirFS(t.root)), writer.Close()); err != nil {
		return err
	}
	image, err := programs.Output(ctx, &archive, client, "import", "-")
	if err != nil {
		return err
	}
	args := slices.Concat([]string{"run", "--rm", "--network=none"}, t.flags, userFlags, []string{image}, t.command)
	_, err = programs.Output(ctx, nil, client, args...)
	_, removeErr := programs.Output(context.WithoutCancel(ctx), nil, client, "rmi", image)
	return cmp.Or(err, removeErr)
}

// runBare applies the specs with the library that the engines use.
func (c *checker) runBare(ctx context.Context, runtime string, t testContainer) error {
	spec := &oci.Spec{
		Version: "1.0.2",
		Root:    &oci.Root{Path: t.root},
		Process: &oci.Process{Args: t.command, Cwd: "/", NoNewPrivileges: true},
		Mounts: []oci.Mount{
			{Destination: "/proc", Type: "proc", Source: "proc"},
			{Destination: "/dev", Type: "tmpfs", Source: "tmpfs", Options: []string{"nosuid", "mode=755"}},
		},
		Linux: &oci.Linux{
			Namespaces: []oci.LinuxNamespace{{Type: "pid"}, {Type: "network"}, {Type: "mount"}},
			Resources:  &oci.LinuxResources{Devices: []oci.LinuxDeviceCgroup{{Access: "rwm"}}},
		},
	}
	if slices.ContainsFunc(c.findings, func(f Finding) bool { return f.ID == "spec-invalid" && f.Level == Broken }) {
		return errors.New("it was not started, because a spec is invalid")
	}
	cache, err := library.NewCache(library.WithSpecDirs(c.SpecDirs...), library.WithAutoRefresh(false))
	if err != nil {
		return err
	}
	if _, err := cache.InjectDevices(spec, t.device); err != nil {
		return err
	}
	encoded, err := json.Marshal(spec)
	if err == nil {
		err = os.WriteFile(filepath.Join(t.dir, "config.json"), encoded, 0o600)
	}
	if err != nil {
		return fmt.Errorf("cannot write its config: %w", err)
	}
	stateDir := filepath.Join(t.dir, "state")
	_, err = programs.Output(ctx, nil, runtime, "--root", stateDir, "run", "--bundle", t.dir, filepath.Base(t.dir))
	return err
}
