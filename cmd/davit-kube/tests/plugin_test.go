package tests

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"
	api "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	kubenode "github.com/davit-project/davit/cmd/davit-kube/internal/node"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// pluginNode runs the driver as a device plugin, beside a real containerd. It plays the kubelet.
type pluginNode struct {
	api.UnimplementedRegistrationServer
	*daemons.Containerd
	t          *testing.T
	host       *sim.Host
	kubeletDir string
	workload   string
	server     *grpc.Server

	mutex   sync.Mutex
	clients map[string]api.DevicePluginClient
	listed  map[string][]*api.Device
}

func newPluginNode(t *testing.T, scenario sim.Scenario) *pluginNode {
	t.Parallel()
	// A test's own directory is too long for a socket.
	dir, err := os.MkdirTemp("", "kubelet")
	rig.Check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	n := &pluginNode{Containerd: daemons.NewContainerd(t, 3), t: t, host: rig.Host(t, scenario), kubeletDir: dir}
	n.Start()
	n.workload = n.Import(rig.Image(t, sim.Glibc).Root)
	n.startKubelet()
	return n
}

// startKubelet forgets every plugin and deletes their sockets, as a real one does.
func (n *pluginNode) startKubelet() {
	if n.server != nil {
		n.server.Stop()
	}
	dir := n.kubeletDir + "/device-plugins"
	n.mutex.Lock()
	n.clients, n.listed = map[string]api.DevicePluginClient{}, map[string][]*api.Device{}
	n.mutex.Unlock()
	rig.Check(n.t, os.MkdirAll(dir, 0o755))
	sockets, _ := filepath.Glob(dir + "/*")
	for _, path := range sockets {
		_ = os.Remove(path) // its plugin may be quicker
	}
	listener, err := net.Listen("unix", dir+"/kubelet.sock")
	rig.Check(n.t, err)
	server := grpc.NewServer()
	api.RegisterRegistrationServer(server, n)
	go func() { _ = server.Serve(listener) }()
	n.t.Cleanup(server.Stop)
	n.server = server
}

func (n *pluginNode) Register(_ context.Context, r *api.RegisterRequest) (*api.Empty, error) {
	conn, err := kubenode.DialKubelet(n.kubeletDir + "/device-plugins/" + r.Endpoint)
	if err != nil {
		return nil, err
	}
	client := api.NewDevicePluginClient(conn)
	stream, err := client.ListAndWatch(n.t.Context(), &api.Empty{})
	if err != nil {
		return nil, err
	}
	go func() {
		defer func() { _ = conn.Close() }()
		for message, err := stream.Recv(); err == nil; message, err = stream.Recv() {
			n.mutex.Lock()
			n.clients[r.ResourceName], n.listed[r.ResourceName] = client, message.Devices
			n.mutex.Unlock()
		}
	}()
	return &api.Empty{}, nil
}

func (n *pluginNode) command(flags ...string) []string {
	return append([]string{rig.Bin(n.t, "davit-kube"), "--mode=device-plugin", "--root", n.host.Root,
		"--config", n.host.ConfigFile(), "--kubelet-dir", n.kubeletDir, "--interval=1s", "--listen=127.0.0.1:9400"}, flags...)
}

func (n *pluginNode) startDriver(flags ...string) (stop func()) {
	return n.StartDaemon(func() error { _, err := n.get("readyz"); return err }, n.command(flags...)...)
}

func (n *pluginNode) get(path string) (string, error) {
	return n.Try("busybox", "wget", "-q", "-O-", "http://127.0.0.1:9400/"+path)
}

// offers waits for exactly these resources, each like "a.com/gpu 1/2" for one healthy device of two.
func (n *pluginNode) offers(want ...string) {
	n.t.Helper()
	n.Eventually(func() error {
		n.mutex.Lock()
		defer n.mutex.Unlock()
		got := lists.Map(slices.Sorted(maps.Keys(n.listed)), func(resource string) string {
			healthy := lists.Filter(n.listed[resource], func(d *api.Device) bool { return d.Health == api.Healthy })
			return fmt.Sprintf("%s %d/%d", resource, len(healthy), len(n.listed[resource]))
		})
		if !slices.Equal(got, want) {
			return fmt.Errorf("it offers %q, want %q", got, want)
		}
		return nil
	})
}

func (n *pluginNode) resource(name string) (api.DevicePluginClient, []*api.Device) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	return n.clients[name], n.listed[name]
}

// allocate takes the devices that the plugin prefers among all.
func (n *pluginNode) allocate(resource string, count int32, required ...string) (*api.ContainerAllocateResponse, error) {
	client, listed := n.resource(resource)
	preferred, err := client.GetPreferredAllocation(n.t.Context(), &api.PreferredAllocationRequest{
		ContainerRequests: []*api.ContainerPreferredAllocationRequest{{
			AvailableDeviceIDs: lists.Map(listed, (*api.Device).GetID), MustIncludeDeviceIDs: required, AllocationSize: count,
		}},
	})
	rig.Check(n.t, err)
	reply, err := client.Allocate(n.t.Context(), &api.AllocateRequest{
		ContainerRequests: []*api.ContainerAllocateRequest{{DevicesIds: preferred.ContainerResponses[0].DeviceIDs}},
	})
	if err != nil {
		return nil, err
	}
	return reply.ContainerResponses[0], nil
}

// expect starts a container of a CUDA image with what was allocated, and compares what it finds.
func (n *pluginNode) expect(answer *api.ContainerAllocateResponse, want rig.Answers) {
	n.t.Helper()
	pod := daemons.Pod{
		Image: n.workload, Command: want.Command(), CDIDevices: lists.Map(answer.CdiDevices, (*api.CDIDevice).GetName),
		Env: append(envlist.Pairs(answer.Envs), "NVIDIA_VISIBLE_DEVICES=all"),
	}
	var output string
	// containerd learns of a spec in the background.
	n.Eventually(func() (err error) {
		output, err = n.Run(pod)
		return err
	})
	want.Compare(n.t, output)
}

func (n *pluginNode) mustAllocate(resource string, count int32, required ...string) *api.ContainerAllocateResponse {
	n.t.Helper()
	answer, err := n.allocate(resource, count, required...)
	rig.Check(n.t, err)
	return answer
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	rig.WantError(t, errors.Join(errors.New("it failed"), err), words)
}

func TestThePluginServesUnchangedManifests(t *testing.T) {
	pairs := board
	pairs.Fabric, pairs.Bridged = false, true
	n := newPluginNode(t, sim.Scenario{NVIDIA: &pairs, Provider: &sim.Provider{Indexes: []int{0, 1}}})
	const gpus, mig, xpus = "nvidia.com/gpu", "nvidia.com/mig-1g.10gb", "example.com/xpu"
	features := t.TempDir()
	flags := []string{"--mig-strategy=mixed", "--labels=nfd", "--features-dir", features}
	stop := n.startDriver(flags...)
	n.offers(xpus+" 2/2", gpus+" 5/5", mig+" 1/1")
	if _, listed := n.resource(gpus); listed[4].ID != board.UUID(4) || len(listed[4].Topology.GetNodes()) != 1 {
		t.Errorf("GPU 4 is listed as %v", listed[4])
	}
	pair := n.mustAllocate(gpus, 2, board.UUID(3))
	n.expect(pair, onlyGPUs(2, 3))
	n.expect(n.mustAllocate(mig, 1), onlyGPUs(5))
	_, listed := n.resource(xpus)
	n.expect(n.mustAllocate(xpus, 2), rig.Answers{"env XPU_VISIBLE_DEVICES": listed[0].ID + "," + listed[1].ID})
	n.Eventually(func() error {
		_, err := n.Try("grep", "-x", "nvidia.com/gpu.product=NVIDIA-H100.*", features+"/davit")
		return err
	})
	if metrics, err := n.get("metrics"); err != nil || !strings.Contains(metrics, board.UUID(0)) {
		t.Errorf("the metrics are %.200q, %v", metrics, err)
	}

	rig.Davit(t, n.host, "cordon", gpus+"=3", "--reason=ticket 7", "--output-dir", t.TempDir()).Want(t, 0)
	n.offers(xpus+" 2/2", gpus+" 4/5", mig+" 1/1")
	_, err := n.allocate(gpus, 1, board.UUID(3))
	wantError(t, err, "ticket 7")
	n.expect(pair, onlyGPUs(2, 3))
	rig.Davit(t, n.host, "uncordon", gpus+"=3", "--output-dir", t.TempDir()).Want(t, 0)
	n.offers(xpus+" 2/2", gpus+" 5/5", mig+" 1/1")

	n.host.Log(board.Xid(2, 48))
	n.offers(xpus+" 2/2", gpus+" 4/5", mig+" 1/1")
	_, err = n.allocate(gpus, 1, board.UUID(2))
	wantError(t, err, "Xid 48")
	n.expect(pair, onlyGPUs(2, 3)) // the pod that has it can still restart
	n.startKubelet()
	n.offers(xpus+" 2/2", gpus+" 4/5", mig+" 1/1")

	n.WriteFile("/run/kubeconfig", `{"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}],
		"clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}]}`)
	otherMode := n.command("--mode=dra", "--node-name=a", "--kubeconfig=/run/kubeconfig")
	rig.Run(t, n.Command(t.Context(), otherMode...)).Want(t, 1, "stop the other davit-kube")
	stop()
	n.expect(pair, onlyGPUs(2, 3))
	// After a reboot the kubelet still has the names that it was given.
	n.Must("sh", "-c", "rm -r /run/cdi/* /opt/davit-kube")
	n.startDriver(flags...)
	n.expect(pair, onlyGPUs(2, 3))
}

func TestThePluginSharesByTimeSlicing(t *testing.T) {
	n := newPluginNode(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1}})
	n.WriteFile("/run/plugin.yaml", `version: v1
sharing:
  timeSlicing:
    renameByDefault: true
    failRequestsGreaterThanOne: true
    resources:
      - name: nvidia.com/gpu
        replicas: 3
`)
	// A host's setting for its own containers must not keep pods from sharing.
	n.host.Configure("exclusive", "[kind.\"nvidia.com/gpu\"]\nexclusive = true\n")
	n.startDriver("--plugin-config=/run/plugin.yaml")
	const shared = "nvidia.com/gpu.shared"
	n.offers(shared + " 3/3")
	n.expect(n.mustAllocate(shared, 1, board.UUID(0)+"::2"), rig.Answers{"open /dev/nvidia0": allowed})
	if spec := n.ReadFile("/run/cdi/davit-plugin_all_nvidia.com-gpu.json"); strings.Contains(spec, `"hold"`) {
		t.Error("a pod would hold the device")
	}
	_, err := n.allocate(shared, 2)
	wantError(t, err, "only 1")
}

func TestAHungDriverAndAPreparedClaimCostThePluginOnlyTheirDevices(t *testing.T) {
	n := newPluginNode(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 2}, Provider: &sim.Provider{Indexes: []int{0}}})
	n.host.Write("/proc/sys/kernel/random/boot_id", "first\n")
	n.host.Configure("patience", `probe_timeout = "1h"`)
	stop := n.startDriver()
	n.offers("example.com/xpu 1/1", "nvidia.com/gpu 2/2")
	_, name, _ := strings.Cut(n.mustAllocate("nvidia.com/gpu", 1).CdiDevices[0].Name, "=")
	n.host.Set("provider", "fault", "hang")
	n.host.Set("nvidia", "gpu1.ecc", "2")
	n.offers("example.com/xpu 1/1", "nvidia.com/gpu 1/2")
	n.host.Set("nvidia", "gpu1.ecc", "0")
	n.offers("example.com/xpu 1/1", "nvidia.com/gpu 2/2")
	stop()

	n.host.Remove("/sim/provider/fault")
	n.WriteFile(n.kubeletDir+"/plugins/"+driverName+"/claims/u.json", fmt.Sprintf(
		`{"format": 1, "uid": "u", "boot": "first", "grants": [{"device": {"name": %q, "kind": "nvidia.com/gpu"}}]}`, name))
	n.startDriver()
	n.offers("example.com/xpu 1/1", "nvidia.com/gpu 1/2")
	n.host.Write("/proc/sys/kernel/random/boot_id", "second\n")
	n.offers("example.com/xpu 1/1", "nvidia.com/gpu 2/2")
}

func TestEachGPUPodGetsTheNodesThatAreSwitchedOn(t *testing.T) {
	n := newPluginNode(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1, Fabric: true}})
	n.WriteFile("/run/plugin.yaml", "flags: {mofedEnabled: true}\nimex: {channelIDs: [0]}")
	n.startDriver("--plugin-config=/run/plugin.yaml", "--gds-enabled")
	n.offers("nvidia.com/gpu 1/1")
	n.expect(n.mustAllocate("nvidia.com/gpu", 1), rig.Answers{
		"open /dev/infiniband/uverbs0": allowed, "open /dev/nvidia-fs0": allowed,
		"open /dev/nvidia-caps-imex-channels/channel0": allowed, "stat /dev/gdrdrv": "missing",
	})
}

func TestNeuronsDevicesAndCores(t *testing.T) {
	n := newPluginNode(t, sim.Scenario{Families: &sim.Families{Names: []string{"neuron"}, Count: 6}})
	n.startDriver()
	const whole, cores = "aws.amazon.com/neuron", "aws.amazon.com/neuroncore"
	n.offers(whole+" 6/6", cores+" 12/12")
	_, listed := n.resource(whole)
	_, listedCores := n.resource(cores)
	// They form a ring, in which 5 is next to 0.
	n.expect(n.mustAllocate(whole, 3, listed[5].ID, listed[1].ID), rig.Answers{"nodes /dev": "/dev/neuron0 /dev/neuron1 /dev/neuron5"})
	n.offers(whole+" 6/6", cores+" 6/12")
	_, err := n.allocate(cores, 1, listedCores[0].ID)
	wantError(t, err, "a pod has the whole device")
	n.expect(n.mustAllocate(cores, 2, listedCores[7].ID), rig.Answers{"nodes /dev": "/dev/neuron3", "env NEURON_RT_VISIBLE_CORES": "6,7"})
	n.offers(whole+" 5/6", cores+" 6/12")
}
