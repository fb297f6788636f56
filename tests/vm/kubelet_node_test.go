package vm

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
	"github.com/davit-project/davit/tests/vm/controlplane"
)

// nodeName is the guest's host name.
const nodeName = "guest"

// nodeGPUs are two whole GPUs, and one with two MIG instances.
var nodeGPUs = sim.NVIDIA{GPUs: 3, Limits: true, MIG: []sim.MIG{
	{GPU: 2, Slot: 0, GPUInstance: 9, Profile: "1g.10gb"},
	{GPU: 2, Slot: 1, GPUInstance: 10, Profile: "1g.10gb"},
}}

// node is a guest that runs a kubelet, and the control plane outside it.
type node struct {
	guest
	cluster *controlplane.Cluster
	// packaging holds the chart and the examples.
	packaging string
}

func startNode(t *testing.T) node {
	need.Program(t, "qemu-system-x86_64")
	need.Program(t, "gcc")
	disk := need.Tool(t, "guest-12")
	packaging, err := filepath.Abs("../../packaging/kubernetes")
	rig.Check(t, err)
	shared := t.TempDir()
	packNode(t, shared)
	buildImages(t, shared)

	cluster := controlplane.Start(t, controlplane.Options{
		Kubelet: nodeName, Gates: "DRAExtendedResource=true,DRAConsumableCapacity=true,ResourceHealthStatus=true",
		Controllers: []string{
			"daemonset-controller", "deployment-controller", "replicaset-controller", "resourceclaim-controller",
			"garbage-collector-controller", "root-ca-certificate-publisher-controller",
		},
	})
	rig.Check(t, os.WriteFile(shared+"/kubeconfig", []byte(cluster.KubeletConfig()), 0o600))
	cluster.WriteFile("/etc/hosts", "127.0.0.1 localhost "+nodeName+"\n")
	// QEMU runs on the control plane's machine, which has no network, and passes on two ports only:
	// the API server's to the guest, and the kubelet's back, for kubectl exec and logs.
	network := fmt.Sprintf("user,id=cluster,restrict=on,ipv6=off,net=10.0.0.0/24,"+
		"guestfwd=tcp:%s:443-cmd:busybox nc %s,hostfwd=tcp:127.0.0.1:10250-10.0.0.15:10250",
		controlplane.ServiceIP, strings.Replace(controlplane.Address, ":", " ", 1))
	onMachine := func(program string, args ...string) *exec.Cmd {
		return cluster.Command(context.Background(), append([]string{program}, args...)...)
	}
	g := bootThrough(t, onMachine, func(*testing.T) string { return shared }, 12, []string{"net.ifnames=0"},
		"-kernel", disk+"/kernel", "-initrd", disk+"/initrd",
		// While the guest works, its clock counts instructions. With the real time, a busy machine would leave it
		// no time but for the kubelet's periodic work, and the hook and the probes would run into their timeouts.
		"-icount", "shift=1", "-smp", "1",
		"-drive", "if=virtio,format=raw,snapshot=on,file="+shared+"/images",
		"-netdev", network, "-device", "virtio-net-pci,netdev=cluster,romfile=")
	return node{guest: g, cluster: cluster, packaging: packaging}
}

func joinCluster(n node) {
	n.must("/share/install")
	n.awaitReady()
}

// packNode puts into a folder what kubelet/install needs, but for the images and the kubeconfig.
func packNode(t *testing.T, dir string) {
	host := rig.Host(t, sim.Scenario{NVIDIA: &nodeGPUs})
	host.Set("nvidia", "gpu0.bus_id", "00000000:00:10.0")
	rig.Check(t, shell(`cp tests/vm/kubelet/install "$3"/*.ko "$1"
		mkdir "$1/bin"; cp "$4" "$5"/{containerd,containerd-shim-runc-v2,ctr} "$1/bin"
		tar -cf "$1/driver.tar" -C "$2" --anchored --exclude=./{dev,sys,proc,run,etc/davit} .
		tar -cf "$1/kernel.tar" -C "$2" proc/driver dev/nvidia-caps`,
		dir, host.Root, need.Tool(t, "guest-network"), need.Tool(t, "kube/bin/kubelet"), need.Tool(t, "containerd")))
}

func buildImages(t *testing.T, dir string) {
	checkout, err := filepath.Abs("../..")
	rig.Check(t, err)
	goFolders := rig.Run(t, exec.Command("go", "env", "GOROOT", "GOMODCACHE", "GOCACHE")).Want(t, 0).Stdout
	args := append([]string{"env", "--chdir", checkout, "tests/vm/kubelet/build-images", dir,
		need.Tool(t, "drivers/images"), rig.Image(t, sim.Distroless).Root, daemons.BusyboxRoot(t)},
		strings.Split(strings.TrimSpace(goFolders), "\n")...)
	podman := daemons.NewPodman(t)
	podman.PrependPath(need.Tool(t, "containerd"))
	rig.Run(t, podman.Command(t.Context(), args...)).Want(t, 0)
	// Its storage is in memory.
	podman.Must("podman", "rmi", "--all", "--force")
}

// stage runs a part of the test, and ends the test if that fails: each builds on the cluster as the last one left it.
func (n node) stage(name string, part func(n node)) {
	passed := n.t.Run(name, func(t *testing.T) {
		n := n
		n.t = t
		defer n.explainFailure()
		part(n)
	})
	if !passed {
		n.t.FailNow()
	}
}

func (n node) explainFailure() {
	if !n.t.Failed() {
		return
	}
	state, _ := n.cluster.Try("sh", "-c", `kubectl get pods,resourceclaims,resourceslices -A
		kubectl get events -A --field-selector=type=Warning --sort-by=lastTimestamp | tail -n 20
		kubectl logs -n davit daemonset/davit-kube --tail=30`)
	log, _ := n.try("journalctl -b -o cat -n 20 -u kubelet | cut -c -400")
	n.t.Log(state, log)
}

// run runs kubectl or helm. They may wait for the emulated node, and so for longer than the machine would let them.
func (n node) run(args ...string) string {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), patience)
	defer cancel()
	return strings.TrimSpace(rig.Run(n.t, n.cluster.Command(ctx, args...)).Want(n.t, 0).Stdout)
}

func (n node) kubectl(args ...string) string {
	n.t.Helper()
	return n.run(append([]string{"kubectl"}, args...)...)
}

// until waits for try to succeed. It asks seldom, to leave the processors to the guest.
func (n node) until(try func() error) {
	n.t.Helper()
	deadline := time.Now().Add(patience)
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			n.t.Fatal(err)
		}
		time.Sleep(2 * time.Second)
	}
}

// get reads fields of an object, which is given as arguments of kubectl get.
func (n node) get(object, jsonPath string) (string, error) {
	return n.cluster.Try(append([]string{"kubectl", "get", "-o=jsonpath=" + jsonPath}, strings.Fields(object)...)...)
}

func (n node) field(object, jsonPath string) string {
	n.t.Helper()
	value, err := n.get(object, jsonPath)
	rig.Check(n.t, err)
	return value
}

func (n node) await(object, jsonPath, want string) {
	n.t.Helper()
	n.until(func() error {
		got, err := n.get(object, jsonPath)
		if err == nil && got != want {
			err = fmt.Errorf("%s of %s is %q, want %q", jsonPath, object, got, want)
		}
		return err
	})
}

// helm installs or upgrades the chart, and waits until the new pod is ready.
func (n node) helm(values ...string) {
	n.t.Helper()
	n.run("helm", "upgrade", "--install", "davit-kube", n.packaging+"/chart", "--namespace=davit",
		"--set=image.tag=test,migStrategy=mixed,"+strings.Join(values, ","))
	n.awaitDriver()
}

func (n node) awaitDriver() {
	n.t.Helper()
	n.kubectl("rollout", "status", "--namespace=davit", "daemonset/davit-kube")
}

// allocatable waits until the node has this many of a resource.
func (n node) allocatable(resource string, count int) {
	n.t.Helper()
	n.await("node/"+nodeName, "{.status.allocatable."+strings.ReplaceAll(resource, ".", `\.`)+"}", fmt.Sprint(count))
}

// restartKubelet waits until the new kubelet has reported the node. Until then, the API has the old one's word for it.
// The script runs while there is no kubelet.
func (n node) restartKubelet(script string) {
	n.t.Helper()
	n.must("systemctl stop kubelet; " + script)
	n.kubectl("patch", "node/"+nodeName, "--subresource=status", "--type=merge",
		`--patch={"status": {"conditions": null}}`)
	n.must("systemctl start kubelet")
	n.awaitReady()
}

func (n node) awaitReady() {
	n.t.Helper()
	n.await("node/"+nodeName, `{.status.conditions[?(@.type=="Ready")].status}`, "True")
}
