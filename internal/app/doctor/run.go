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
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	oci "github.com/opencontainers/runtime-spec/specs-go"
	library "tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/app/engines"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/request"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/programs"
)

// trial is one container. Its root holds only the static hook, so no image is needed.
type trial struct {
	dir, root string
	device    string
	command   []string
}

// starter runs a trial in one way.
type starter struct {
	name  string
	start func(context.Context, trial) error
}

// runContainers opens one device of each kind from a container of each engine that is ready.
func (e *examination) runContainers(ctx context.Context) {
	starters := e.starters()
	if len(starters) == 0 {
		e.report(Broken, "run", "--run", "it needs podman or Docker set up for devices, or else root and runc or crun", e.davit("doctor", "--run"))
	}
	for _, kind := range e.inventory.Kinds {
		all := e.inventory.OfKind(kind.Name)
		at := slices.IndexFunc(all, func(d devices.Device) bool { return d.Usable() && !d.Split })
		if at < 0 {
			continue
		}
		var nodes []string
		for _, access := range []devices.Access{all[at].Access, kind.Shared} {
			for _, node := range access.Nodes {
				// Opening a shared node that serves one purpose may start it, as with a display.
				if len(nodes) == 0 || slices.Contains(all[at].Nodes, node) {
					nodes = append(nodes, access.ContainerPath(node))
				}
			}
		}
		device := all[at].QualifiedName()
		for _, s := range starters {
			if err := e.try(ctx, s, device, nodes); err != nil {
				e.report(Broken, "run", device, "a container of "+s.name+" failed: "+err.Error(),
					e.davit("explain", device).noting("shows what it was to get; fix the other findings first"))
			} else {
				e.report(OK, "run", device, "a container of "+s.name+" opened "+strings.Join(nodes, ", "))
			}
		}
	}
}

func (e *examination) try(ctx context.Context, s starter, device string, nodes []string) error {
	// /tmp is often mounted noexec.
	dir, err := os.MkdirTemp(cmp.Or(os.Getenv("TMPDIR"), "/var/tmp"), "davit-doctor-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	t := trial{dir, filepath.Join(dir, "root"), device, append([]string{"/" + hookcall.Program, "open"}, nodes...)}
	program, err := os.ReadFile(e.HookPath)
	if err == nil {
		err = errors.Join(os.MkdirAll(filepath.Join(t.root, "etc"), 0o755), os.WriteFile(filepath.Join(t.root, hookcall.Program), program, 0o755))
	}
	if err != nil {
		return err
	}
	return s.start(ctx, t)
}

func (e *examination) starters() (all []starter) {
	for _, n := range e.engines {
		switch {
		case n.ready() && n.name == engines.Podman:
			all = append(all, starter{n.String(), func(ctx context.Context, t trial) error {
				return n.run(ctx, "podman", t, slices.Concat(e.rootlessFlags, []string{"--rootfs", t.root})...)
			}})
		case n.ready() && n.name == engines.Docker:
			all = append(all, starter{n.String(), n.runDocker})
		}
	}
	// containerd and CRI-O start only pods, from images that a registry would have to serve.
	runtime, err := programs.Runtime(config.RuntimeProgram(e.ConfigFile))
	if len(all) == 0 && err == nil && os.Geteuid() == 0 {
		all = append(all, starter{"bare " + filepath.Base(runtime), func(ctx context.Context, t trial) error { return e.runBare(ctx, runtime, t) }})
	}
	return all
}

func (n engine) run(ctx context.Context, client string, t trial, last ...string) error {
	ask := "--device=" + t.device
	if !n.byCDI {
		ask = "--env=" + request.Variable + "=" + t.device
	}
	_, err := output(ctx, exec.Command(client, slices.Concat([]string{"run", "--rm", "--network=none", ask}, last, t.command)...))
	return err
}

func (n engine) runDocker(ctx context.Context, t trial) error {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	if err := errors.Join(writer.AddFS(os.DirFS(t.root)), writer.Close()); err != nil {
		return err
	}
	load := exec.Command("docker", "import", "-")
	load.Stdin = &archive
	image, err := output(ctx, load)
	if err != nil {
		return err
	}
	err = n.run(ctx, "docker", t, image)
	_, removeErr := output(context.WithoutCancel(ctx), exec.Command("docker", "rmi", image))
	return cmp.Or(err, removeErr)
}

// runBare applies the specs with the library that the engines use.
func (e *examination) runBare(ctx context.Context, runtime string, t trial) error {
	spec := &oci.Spec{
		Version: "1.0.2",
		Root:    &oci.Root{Path: t.root},
		Process: &oci.Process{Args: t.command, Cwd: "/", NoNewPrivileges: true},
		Mounts: []oci.Mount{
			{Destination: "/proc", Type: "proc", Source: "proc"},
			{Destination: "/dev", Type: "tmpfs", Source: "tmpfs", Options: []string{"nosuid", "mode=755"}},
		},
		Linux: &oci.Linux{
			Namespaces: []oci.LinuxNamespace{{Type: oci.PIDNamespace}, {Type: oci.NetworkNamespace}, {Type: oci.MountNamespace}},
			Resources:  &oci.LinuxResources{Devices: []oci.LinuxDeviceCgroup{{Access: "rwm"}}},
		},
	}
	if slices.ContainsFunc(e.findings, func(f Finding) bool { return f.ID == "spec-invalid" && f.Level == Broken }) {
		return errors.New("it was not started, because a spec is invalid")
	}
	cache, err := library.NewCache(library.WithSpecDirs(e.SpecDirs...), library.WithAutoRefresh(false))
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
	_, err = output(ctx, exec.Command(runtime, "--root", filepath.Join(t.dir, "state"), "run", "--bundle", t.dir, filepath.Base(t.dir)))
	return err
}
