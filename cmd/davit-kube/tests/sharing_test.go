package tests

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"google.golang.org/grpc"
	core "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// TestClusterWithGates has a control plane of its own, because TestCluster shows that no gate is needed.
func TestClusterWithGates(t *testing.T) {
	c := newCluster(t, "DRAConsumableCapacity", "DRADeviceTaints")
	scenario := sim.Scenario{
		NVIDIA: &sim.NVIDIA{GPUs: 1, Limits: true}, AMD: &sim.AMD{Modes: []string{"SPX"}},
		NICs: []sim.NIC{{Name: "mlx5_0"}},
	}
	n := c.newNode("shared", "/run/cdi", c.buildImage(), scenario)
	n.host.Write("/sys/fs/cgroup/cgroup.controllers", "misc\n")
	n.flags = []string{"--memory-shares"}
	n.start()
	n.offers("nvidia.com", "0")
	for _, step := range []func(*node){memoryShares, cardsBesideGPUs, labelled, tainted, devicesOfAPlugin} {
		step(n)
	}
}

func share(amount string) string {
	return strings.Replace(gpu(0), `"count"`, `"capacity": {"requests": {"memory": "`+amount+`"}}, "count"`, 1)
}

func memoryShares(n *node) {
	t := n.t
	if n.published("amd.com")["0"].AllowMultipleAllocations != nil {
		t.Error("a GPU that cannot enforce a share is offered in parts")
	}
	claims := []resourceapi.ResourceClaim{n.allocate("first", share("30Gi")), n.allocate("second", share("40Gi"))}
	for i, want := range []string{"32212254720", "42949672960"} {
		answer := n.prepare(claims[i])
		if shareID := claims[i].Status.Allocation.Devices.Results[0].ShareID; answer[0].GetShareId() != string(*shareID) {
			t.Errorf("share %s is prepared as %v", *shareID, answer)
		}
		spec := n.ReadFile(fmt.Sprintf("/run/cdi/davit-claim_%s_nvidia.com-gpu.json", claims[i].UID))
		if !strings.Contains(spec, `{\"defaultBytes\":`+want+`,\"maxBytes\":`+want) {
			t.Errorf("no limit of %s is in %s", want, spec)
		}
	}
	for name, request := range map[string]string{"too-much": share("20Gi"), "whole": gpu(0)} {
		n.submit(name, request)
		n.unschedulable(name, "cannot allocate all claims")
		n.remove(name)
	}
	// The scheduler has forgotten a pod that was deleted by force, and the node has not.
	n.remove("second")
	late := n.allocate("late", share("20Gi"))
	n.refuses(late, "in use by claim")
	n.unprepare(claims[1])
	n.prepare(late)
	for _, claim := range []resourceapi.ResourceClaim{claims[0], late} {
		n.unprepare(claim)
		n.remove(claim.Name)
	}
	whole := n.allocate("whole", gpu(0))
	n.expect(n.prepare(whole).names(""), rig.Answers{"open /dev/nvidia0": allowed})
	n.unprepare(whole)
	n.remove("whole")
}

func tainted(n *node) {
	hasTaints := func(want int) {
		n.Eventually(func() error {
			if device, isPublished := n.published("nvidia.com")["0"]; !isPublished || len(device.Taints) != want {
				return fmt.Errorf("the GPU is published as %v", device)
			}
			return nil
		})
	}
	n.host.Set("nvidia", "gpu0.ecc", "2")
	hasTaints(1)
	n.submit("ordinary", gpu(0))
	n.unschedulable("ordinary", "cannot allocate all claims")
	n.remove("ordinary")
	const tolerant = `"tolerations": [{"key": "dra.davit.dev/unhealthy", "operator": "Exists", "effect": "NoSchedule"}], "count"`
	examiner := n.allocate("examiner", strings.Replace(gpu(0), `"count"`, tolerant, 1))
	n.prepare(examiner)
	n.unprepare(examiner)
	n.remove("examiner")
	n.host.Set("nvidia", "gpu0.ecc", "0")
	hasTaints(0)
}

func cardsBesideGPUs(n *node) {
	_, claim := n.example("gpu-and-nic")
	n.expect(n.prepare(claim).names(""), rig.Answers{
		"open /dev/infiniband/uverbs0": allowed, "open /dev/infiniband/rdma_cm": allowed,
	})
	n.unprepare(claim)
	n.remove("gpu-and-nic")
	n.Must("kubectl", "delete", "resourceclaim", claim.Name)
	n.submit("any", request("any", 1, "a.class == 'rdma'"))
	n.unschedulable("any", "cannot allocate all claims")
	n.remove("any")
}

func labelled(n *node) {
	has := func(key, want string) {
		n.t.Helper()
		n.Eventually(func() error {
			if labels := get[core.Node](n.cluster, "node", n.name).Labels; labels[key] != want {
				return fmt.Errorf("want %s=%s in %v", key, want, labels)
			}
			return nil
		})
	}
	has("nvidia.com/gpu.family", "hopper")
	has("davit.dev/gpu.product", "AMD-Instinct-MI300X")
	n.host.Configure("off", "[kind.\"amd.com/gpu\"]\nenabled = false\n")
	has("davit.dev/amd.com-gpu.present", "")
	has("davit.dev/gpu.vendor", "nvidia.com")
	has("kubernetes.io/os", "linux")
}

// pluggedPod is a kubelet with one pod, which has a replica of GPU 0 from a device plugin.
type pluggedPod struct {
	podresources.UnimplementedPodResourcesListerServer
}

func (pluggedPod) List(context.Context,
	*podresources.ListPodResourcesRequest) (*podresources.ListPodResourcesResponse, error) {
	devices := []*podresources.ContainerDevices{{DeviceIds: []string{board.UUID(0) + "::1"}}}
	return &podresources.ListPodResourcesResponse{PodResources: []*podresources.PodResources{
		{Namespace: "default", Name: "old", Containers: []*podresources.ContainerResources{{Devices: devices}}},
	}}, nil
}

func devicesOfAPlugin(n *node) {
	claim := n.allocate("new", gpu(0))
	listener, err := net.Listen("unix", n.Path(n.own("/var/lib/kubelet/pod-resources/kubelet.sock")))
	rig.Check(n.t, err)
	server := grpc.NewServer()
	podresources.RegisterPodResourcesListerServer(server, pluggedPod{})
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	n.offers("nvidia.com")
	n.refuses(claim, "pod default/old has it from a device plugin")
}

// hungDriver has a claim of one kind wait for its driver, and davit hold the lock on the specs.
func hungDriver(_, small *node) {
	t := small.t
	small.host.Configure("patience", `probe_timeout = "1h"`)
	stuck, other := small.allocate("stuck", xpu("xpu", "0")), small.allocate("other", request("any", 1, "a.vendor == 'vendor.com'"))
	lock, err := files.Lock(small.Path(small.specDir + "/.davit-lock"))
	rig.Check(t, err)
	small.host.Set("provider", "fault", "hang")
	ended := make(chan error, 1)
	go func() {
		_, err := small.tryPrepare(stuck)
		ended <- err
	}()
	small.expect(small.prepare(other).names(""), rig.Answers{"load libvendor.so.1": "libvendor.so.1.2.3"})
	// Nor does it hold up the driver's start.
	small.kill()
	if err := <-ended; err == nil {
		t.Error("the driver did not hang")
	}
	small.start()
	small.unprepare(other)
	small.prepare(other)
	small.unprepare(other)

	rig.Check(t, errors.Join(lock.Close(), os.Remove(small.host.Path("/sim/provider/fault"))))
	small.host.Configure("patience", "")
	small.kill()
	small.start()
	for _, name := range []string{"stuck", "other"} {
		small.remove(name)
	}
}
