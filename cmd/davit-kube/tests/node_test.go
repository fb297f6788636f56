package tests

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// node is a simulated host on which the DaemonSet's pod runs.
type node struct {
	*cluster
	name  string
	host  *sim.Host
	image *sim.Host
	pod   core.Pod
	// specDir is the node's /run/cdi. The nodes share one containerd, which reads two directories.
	specDir string
	stop    func()
	// flags go after the pod's own.
	flags []string
}

// buildImage stands in for the Containerfile: glibc and the programs.
func (c *cluster) buildImage() *sim.Host {
	image := rig.Image(c.t, sim.Distroless)
	for _, library := range []string{"libdl.so.2", "libpthread.so.0"} {
		path := filepath.Join("/usr/lib", elfinfo.Native().Triplet(), library)
		image.Copy(path, path)
	}
	for _, program := range []string{rig.Bin(c.t, "davit-hook"), rig.Bin(c.t, "davit"), rig.Bin(c.t, "davit-kube")} {
		image.Copy(program, "/usr/bin/"+filepath.Base(program))
	}
	return image
}

func (c *cluster) addNode(name, specDir string, image *sim.Host, scenario sim.Scenario) *node {
	n := c.newNode(name, specDir, image, scenario)
	n.start()
	return n
}

// newNode is addNode without starting the driver.
func (c *cluster) newNode(name, specDir string, image *sim.Host, scenario sim.Scenario) *node {
	n := &node{cluster: c, name: name, host: rig.Host(c.t, scenario), image: image, specDir: specDir}
	n.host.Write("/proc/sys/kernel/random/boot_id", "first\n")
	c.create(fmt.Sprintf(`{"apiVersion": "v1", "kind": "Node", "metadata": {"name": %q, "labels": {"kubernetes.io/os": "linux"}},
"status": {"capacity": {"cpu": "8", "memory": "64Gi", "pods": "110"}}}`, name))
	c.Eventually(func() error {
		pods := get[core.PodList](c, "pods", "-n=davit", "--field-selector=spec.nodeName="+name).Items
		if len(pods) == 0 {
			return fmt.Errorf("the DaemonSet has no pod on %s", name)
		}
		n.pod = pods[0]
		return nil
	})
	c.WriteFile(n.own("/account/token"), c.Must("kubectl", "create", "token", "-n=davit", n.pod.Spec.ServiceAccountName,
		"--bound-object-kind=Pod", "--bound-object-name="+n.pod.Name))
	c.WriteFile(n.own("/account/ca.crt"), c.ReadFile(serverCA))
	return n
}

// own is a path of the machine for this node alone.
func (n *node) own(path string) string { return "/run/" + n.name + path }

// source returns the directory of the machine that stands for one of the pod's volumes.
func (n *node) source(mount core.VolumeMount) string {
	volume := n.pod.Spec.Volumes[slices.IndexFunc(n.pod.Spec.Volumes, func(v core.Volume) bool { return v.Name == mount.Name })]
	if volume.HostPath == nil {
		return n.own("/account")
	}
	switch path := volume.HostPath.Path; {
	case mount.MountPath == "/dev": // a simulated /dev has no /dev/null
		return "/dev"
	case path == "/run/cdi":
		return n.specDir
	case strings.HasPrefix(path, "/opt/"):
		return path
	case strings.HasPrefix(path, "/var/lib/kubelet/"):
		return n.own(path)
	default:
		return n.host.Path(path)
	}
}

// command runs the driver in its image, with the pod's mounts, arguments and service account.
func (n *node) command(pidFile string) []string {
	container := n.pod.Spec.Containers[0]
	script := fmt.Sprintf("set -e; echo $$ >%s; cd %s; mount -t proc proc proc\n", pidFile, n.image.Root)
	for _, mount := range container.VolumeMounts {
		mode := map[bool]string{true: "ro", false: "rw"}[mount.ReadOnly]
		script += fmt.Sprintf("mkdir -p %s .%s; mount --bind %[1]s .%[2]s; mount -o remount,bind,%s .%[2]s\n", n.source(mount), mount.MountPath, mode)
	}
	return slices.Concat([]string{"unshare", "--mount", "sh", "-c", script + `exec "$@"`, "davit-kube",
		"env", "-u", "KUBECONFIG", container.Env[0].Name + "=" + n.name, "KUBERNETES_SERVICE_HOST=127.0.0.1", "KUBERNETES_SERVICE_PORT=6443",
		"chroot", ".", "/usr/bin/davit-kube"}, container.Args,
		// For containerd, the node's files are below the simulated root. The nodes share one network, and so one port.
		[]string{"--host-root=" + n.host.Root, "--interval=1s", "--listen="}, n.flags)
}

func (n *node) start() {
	n.t.Helper()
	n.stop = n.StartDaemon(func() error { _, err := n.register(); return err }, n.command(n.own("/pid"))...)
}

func (n *node) kill() {
	n.t.Helper()
	n.Must("sh", "-c", "kill -KILL "+n.ReadFile(n.own("/pid")))
	n.stop()
}

func (n *node) slices() []resourceapi.ResourceSlice {
	n.t.Helper()
	return get[resourceapi.ResourceSliceList](n.cluster, "resourceslices", "--field-selector=spec.nodeName="+n.name).Items
}

// published returns the node's devices of one vendor, by Davit's names.
func (n *node) published(vendor string) map[string]resourceapi.Device {
	n.t.Helper()
	found := map[string]resourceapi.Device{}
	for _, slice := range n.slices() {
		for _, device := range slice.Spec.Devices {
			if attribute(device, "vendor") == vendor {
				found[attribute(device, "name")] = device
			}
		}
	}
	return found
}

func attribute(device resourceapi.Device, name resourceapi.QualifiedName) string {
	if value := device.Attributes[name].StringValue; value != nil {
		return *value
	}
	return ""
}

// offers waits until exactly these of a vendor's devices are published.
func (n *node) offers(vendor string, names ...string) {
	n.t.Helper()
	n.Eventually(func() error {
		if got := slices.Sorted(maps.Keys(n.published(vendor))); !slices.Equal(got, slices.Sorted(slices.Values(names))) {
			return fmt.Errorf("%s offers %v of %s, want %v", n.name, got, vendor, names)
		}
		return nil
	})
}

// davit runs the node's own davit, as an administrator would.
func (n *node) davit(args ...string) rig.Result {
	n.t.Helper()
	command := append([]string{rig.Bin(n.t, "davit"), "--root", n.host.Root, "--config", n.host.ConfigFile()}, args...)
	return rig.Run(n.t, n.Command(n.t.Context(), command...))
}
