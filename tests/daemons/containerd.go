package daemons

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/davit-project/davit/tests/need"
)

const sandboxImage = "localhost/sandbox:1"

// Containerd is containerd 2 with its CRI service, on a Machine of its own.
type Containerd struct {
	*Machine
	// Runtime and Images are the services that a kubelet uses.
	Runtime cri.RuntimeServiceClient
	Images  cri.ImageServiceClient

	stop func()
	pods int
}

// NewContainerd writes /etc/containerd/config.toml in config version 2, 3 or 4. Start follows.
func NewContainerd(tb testing.TB, configVersion int) *Containerd {
	tb.Helper()
	programs := filepath.Dir(need.Tool(tb, "containerd/containerd"))
	need.Program(tb, "runc")
	c := &Containerd{Machine: NewMachine(tb), stop: func() {}}
	c.PrependPath(programs)
	// Root may lack CAP_SYS_RESOURCE, and overlays cannot be stacked.
	config := `version = %d
imports = ["/etc/containerd/conf.d/*.toml"]

[plugins."io.containerd.cri.v1.images"]
  snapshotter = "native"
  pinned_images.sandbox = %q

[plugins."io.containerd.cri.v1.runtime"]
  restrict_oom_score_adj = true
  disable_apparmor = true
`
	if configVersion == 2 {
		config = `version = %d

[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = %q
  restrict_oom_score_adj = true
  disable_apparmor = true

  [plugins."io.containerd.grpc.v1.cri".containerd]
    snapshotter = "native"

  # Without a runtime, containerd 2 drops the snapshotter when it migrates this version.
  [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
    runtime_type = "io.containerd.runc.v2"
`
	}
	c.WriteFile("/etc/containerd/config.toml", fmt.Sprintf(config, configVersion, sandboxImage))
	return c
}

// Start starts the daemon, or restarts it.
func (c *Containerd) Start() {
	c.tb.Helper()
	c.stop()
	socket := c.Path("/run/containerd/containerd.sock")
	c.stop = c.StartDaemon(func() error { _, err := os.Stat(socket); return err }, "containerd")
	conn, err := grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	c.check(err)
	c.tb.Cleanup(func() { _ = conn.Close() })
	c.Runtime, c.Images = cri.NewRuntimeServiceClient(conn), cri.NewImageServiceClient(conn)
	c.Eventually(func() error { _, err := c.Runtime.Status(c.tb.Context(), &cri.StatusRequest{}); return err })
	c.load(sandboxImage, BusyboxRoot(c.tb), "sleep", "86400")
}

// Import makes an image of a root directory, and returns its name.
func (c *Containerd) Import(root string) string {
	c.tb.Helper()
	c.load(imageName(root), root)
	return imageName(root)
}

func (c *Containerd) load(name, root string, command ...string) {
	c.tb.Helper()
	c.Must("ctr", "--namespace", "k8s.io", "images", "import", "--local", "--snapshotter", "native", c.imageArchive(name, root, command...))
	c.Eventually(func() error {
		status, err := c.Images.ImageStatus(c.tb.Context(), &cri.ImageStatusRequest{Image: &cri.ImageSpec{Image: name}})
		if err == nil && status.Image == nil {
			return fmt.Errorf("CRI does not list %s", name)
		}
		return err
	})
}

// Pod is a pod with one container.
type Pod struct {
	Image      string
	Command    []string
	Env        []string // NAME=value
	CDIDevices []string
	// Runtime is the handler of its RuntimeClass, if it has one.
	Runtime string
	// Annotations go on both the pod and the container.
	Annotations map[string]string
	// Adjust, if set, may change anything else.
	Adjust func(*cri.PodSandboxConfig, *cri.ContainerConfig)
}

// Run runs a pod to its end as a kubelet would, and returns what it printed. An exit status other than 0 is an error.
func (c *Containerd) Run(pod Pod) (output string, err error) {
	c.tb.Helper()
	ctx, cancel := context.WithTimeout(c.tb.Context(), patience)
	defer cancel()
	sandbox, container := c.configs(pod)
	request := &cri.RunPodSandboxRequest{Config: sandbox, RuntimeHandler: pod.Runtime}
	started, err := c.Runtime.RunPodSandbox(ctx, request)
	if err != nil {
		return "", err
	}
	defer func() {
		_, removeErr := c.Runtime.RemovePodSandbox(ctx, &cri.RemovePodSandboxRequest{PodSandboxId: started.PodSandboxId})
		err = errors.Join(err, removeErr)
	}()
	created, err := c.Runtime.CreateContainer(ctx, &cri.CreateContainerRequest{PodSandboxId: started.PodSandboxId, Config: container, SandboxConfig: sandbox})
	if err != nil {
		return "", err
	}
	if _, err := c.Runtime.StartContainer(ctx, &cri.StartContainerRequest{ContainerId: created.ContainerId}); err != nil {
		return "", err
	}
	var status *cri.ContainerStatus
	c.Eventually(func() error {
		reply, err := c.Runtime.ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: created.ContainerId})
		if status = reply.GetStatus(); err == nil && status.State != cri.ContainerState_CONTAINER_EXITED {
			return errors.New("the container does not end")
		}
		return err
	})
	for line := range strings.Lines(c.ReadFile(status.LogPath)) {
		// Each line is: time, stream, F for a full line or P for a part, text.
		if fields := strings.SplitN(line, " ", 4); len(fields) == 4 {
			output += fields[3]
		}
	}
	if status.ExitCode != 0 {
		return output, fmt.Errorf("exit status %d: %s", status.ExitCode, output)
	}
	return output, nil
}

func (c *Containerd) configs(pod Pod) (*cri.PodSandboxConfig, *cri.ContainerConfig) {
	c.pods++
	name := "pod" + strconv.Itoa(c.pods)
	// The node's network needs no CNI plugin, and the Machine's has only a loopback device.
	namespaces := &cri.NamespaceOption{Network: cri.NamespaceMode_NODE, Pid: cri.NamespaceMode_CONTAINER}
	sandbox := &cri.PodSandboxConfig{
		Metadata:     &cri.PodSandboxMetadata{Name: name, Uid: name, Namespace: "test"},
		LogDirectory: "/var/log/pods/" + name,
		Annotations:  pod.Annotations,
		Linux: &cri.LinuxPodSandboxConfig{
			CgroupParent: c.cgroup, SecurityContext: &cri.LinuxSandboxSecurityContext{NamespaceOptions: namespaces},
		},
	}
	container := &cri.ContainerConfig{
		Metadata:    &cri.ContainerMetadata{Name: "main"},
		Image:       &cri.ImageSpec{Image: pod.Image},
		Command:     pod.Command,
		LogPath:     "main.log",
		Annotations: pod.Annotations,
		Linux:       &cri.LinuxContainerConfig{SecurityContext: &cri.LinuxContainerSecurityContext{NamespaceOptions: namespaces}},
	}
	for _, variable := range pod.Env {
		key, value, _ := strings.Cut(variable, "=")
		container.Envs = append(container.Envs, &cri.KeyValue{Key: key, Value: []byte(value)})
	}
	for _, device := range pod.CDIDevices {
		container.CDIDevices = append(container.CDIDevices, &cri.CDIDevice{Name: device})
	}
	if pod.Adjust != nil {
		pod.Adjust(sandbox, container)
	}
	return sandbox, container
}
