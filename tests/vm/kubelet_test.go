package vm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/rig"
)

const (
	wholeGPU  = "nvidia.com/gpu"
	migSlice  = "nvidia.com/mig-1g.10gb"
	asPlugin  = "mode=device-plugin"
	driverPod = "pods --namespace=davit --selector=app.kubernetes.io/name=davit-kube"
)

// TestKubelet takes one node through both modes of the driver, which helm installs from the shipped chart and image.
func TestKubelet(t *testing.T) {
	n := startNode(t)
	n.stage("join", joinCluster)
	n.stage("device plugin", testPluginInstall)
	n.stage("Prometheus", testPrometheus)
	n.stage("reset and rmmod", testResetBesideTheDriver)
	n.stage("a GPU", testPluginGPU)
	n.stage("a MIG instance", testPluginMIG)
	n.stage("no request", testNoRequest)
	n.stage("restarts", func(n node) { testRestarts(n, "gpu", podSpec(limitOf(wholeGPU), "")) })
	n.stage("reboot", testPluginReboot)
	n.stage("Xid", testXid)
	n.stage("time-slicing", testTimeSlicing)
	n.stage("DRA", testClaims)
	n.stage("DRA restarts", func(n node) { testRestarts(n, "claim", claimSpec("whole")) })
	n.stage("DRA reboot", testClaimReboot)
	n.stage("feature gates", switchGatesOn)
	n.stage("memory shares", testMemoryShares)
	n.stage("one share for two", testOneShareForTwo)
	n.stage("extended resource", testExtendedResource)
	n.stage("uninstall", testUninstall)
}

func testPluginInstall(n node) {
	n.kubectl("apply", "-f", n.packaging+"/namespace.yaml")
	n.helm(asPlugin, "metrics.dcgmNames=true")
	n.allocatable(wholeGPU, 2)
	n.allocatable(migSlice, 2)
	n.eventually(n.scrape() + " | grep " + nodeGPUs.UUID(1))
	n.onlyGPUIn(n.example("nvidia-gpu"))
}

func testPluginGPU(n node) {
	onProduct := func(product string) string {
		return podSpec(limitOf(wholeGPU), fmt.Sprintf(`"nodeSelector": {"nvidia.com/gpu.product": %q},`, product))
	}
	n.startPod("gpu", onProduct("NVIDIA-H100-80GB-HBM3"))
	if n.gpuOf("gpu") == nodeGPUs.MIG[0].GPU {
		n.t.Error("the pod has the GPU that is partitioned")
	}
	n.staysPending(onProduct("Tesla-T4"))
}

func testPluginMIG(n node) {
	n.startPod("mig", podSpec(limitOf(migSlice), ""))
	n.hasGPU("mig", nodeGPUs.MIG[0].GPU)
	n.oneInstanceIn(n.kubectl("exec", "mig", "--", "/probe", "nodes", "/dev"))
	n.kubectl("delete", "pod/mig")
}

// oneInstanceIn wants the capability nodes of exactly one MIG instance among some paths.
func (n node) oneInstanceIn(paths string) {
	n.t.Helper()
	isOther := func(path string) bool { return !strings.HasPrefix(path, "/dev/nvidia-caps/") }
	got := slices.DeleteFunc(strings.Fields(paths), isOther)
	slices.Sort(got)
	for _, mig := range nodeGPUs.MIG {
		capability := func(computeInstance int) string {
			minor := nodeGPUs.CapabilityMinor(nodeGPUs.Minor(mig.GPU), mig.GPUInstance, computeInstance)
			return fmt.Sprint("/dev/nvidia-caps/nvidia-cap", minor)
		}
		if slices.Equal(got, []string{capability(-1), capability(0)}) {
			return
		}
	}
	n.t.Errorf("want the capabilities of one MIG instance, got %q", got)
}

func testNoRequest(n node) {
	n.startPod("nothing", podSpec("", ""))
	n.finds("nothing", rig.Answers{"env NVIDIA_VISIBLE_DEVICES": "all", "nodes /dev": "", "load libcuda.so.1": "missing"})
	n.kubectl("delete", "pod/nothing")
}

// testRestarts has a running pod with one of the two whole GPUs, and the spec of a pod that asks for another.
func testRestarts(n node, pod, another string) {
	gpu := n.gpuOf(pod)
	container := n.containerOf(pod)
	isUnharmed := func() {
		n.t.Helper()
		// That this one starts shows that the kubelet and the driver have found each other again.
		n.startPod("another", another)
		n.hasGPU("another", 1-gpu)
		n.kubectl("delete", "pod/another")
		n.hasGPU(pod, gpu)
		if n.containerOf(pod) != container {
			n.t.Error("the pod's container was replaced")
		}
	}
	n.restartKubelet("")
	isUnharmed()

	// Without its node selector's label, the node has no driver. A container that ends then still gets its GPU back.
	n.kubectl("patch", "--namespace=davit", "daemonset/davit-kube",
		`--patch={"spec": {"template": {"spec": {"nodeSelector": {"absent": "true"}}}}}`)
	n.await(driverPod, "{.items}", "[]")
	n.hasGPU(pod, gpu)
	n.must("ctr --namespace k8s.io tasks kill --signal KILL " + container)
	n.awaitNewContainer(pod, container)
	n.hasGPU(pod, gpu)
	container = n.containerOf(pod)
	n.kubectl("rollout", "undo", "--namespace=davit", "daemonset/davit-kube")
	n.awaitDriver()
	isUnharmed()
}

func testPluginReboot(n node) {
	const managed = "pods --selector=app=managed --field-selector=status.phase=Running"
	n.cluster.Create(`{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "managed"},
		"spec": {"selector": {"matchLabels": {"app": "managed"}},
		"template": {"metadata": {"labels": {"app": "managed"}}, "spec": ` + podSpec(limitOf(wholeGPU), "") + `}}}`)
	n.kubectl("rollout", "status", "deployment/managed")
	before := n.field(managed, "{.items[*].metadata.name}")

	// The kubelet admits its pods anew before any plugin's pod can run, and rejects those whose devices are unknown.
	n.reboot()
	n.await("pod/gpu", "{.status.phase} {.status.reason}", "Failed UnexpectedAdmissionError")
	n.t.Log(n.field("pod/gpu", "{.status.message}"))
	var after string
	n.until(func() error {
		if after = n.field(managed, "{.items[*].metadata.name}"); after == "" || strings.Contains(after, before) {
			return fmt.Errorf("the Deployment's running pods are %q, want a new one", after)
		}
		return nil
	})
	n.gpuOf(after)
	n.t.Log(n.kubectl("get", "pods"))
	n.kubectl("delete", "deployment/managed")
	n.kubectl("delete", "pods", "--all")
}

// raiseXid has the driver report an Xid, which leaves the node this many GPUs.
func (n node) raiseXid(address string, xid, left int) {
	n.t.Helper()
	n.logXid(address, xid)
	n.allocatable(wholeGPU, left)
}

// ignoreXid brings back a GPU on a node that has no davit to reset it with.
func (n node) ignoreXid(xid int) {
	n.t.Helper()
	n.must(fmt.Sprintf(`mkdir -p /etc/davit/config.d
		printf '[kind."nvidia.com/gpu"]\nignore_xids = [%d]\n' >/etc/davit/config.d/xid-%[1]d.toml`, xid))
}

func testXid(n node) {
	n.allocatable(wholeGPU, 2)
	n.raiseXid(cardAddress, 79, 1)
	defer n.ignoreXid(79)
	n.await("node/"+nodeName, `{.status.capacity.nvidia\.com/gpu}`, "2")
	n.startPod("healthy", podSpec(limitOf(wholeGPU), ""))
	n.hasGPU("healthy", 1)
	n.staysPending(podSpec(limitOf(wholeGPU), ""))
	n.kubectl("delete", "pod/healthy")
}

func testTimeSlicing(n node) {
	n.helm(asPlugin, "sharing.timeSlicing.resources[0].name="+wholeGPU, "sharing.timeSlicing.resources[0].replicas=2")
	n.allocatable(wholeGPU, 4)
	// That leaves one GPU for both pods.
	n.raiseXid(nodeGPUs.Address(1), 48, 2)
	defer n.ignoreXid(48)
	for _, pod := range []string{"first", "second"} {
		n.startPod(pod, podSpec(limitOf(wholeGPU), ""))
	}
	n.hasGPU("first", 0)
	n.hasGPU("second", 0)
	n.staysPending(podSpec(limitOf(wholeGPU), ""))
	n.kubectl("delete", "pods", "--all")
}

func testClaims(n node) {
	n.helm("mode=dra")
	n.allocatable(wholeGPU, 0)
	n.allocatable(migSlice, 0)
	n.cluster.Create(`{"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaimTemplate", "metadata": {"name": "whole"},
		"spec": {"spec": {"devices": {"requests": [{"name": "gpu",
		"exactly": {"deviceClassName": "nvidia-gpu.davit.dev"}}]}}}}`)
	n.startPod("claim", claimSpec("whole"))
	allocated := n.field("resourceclaims", "{.items[*].status.allocation.devices.results[*].device}")
	uuid := n.field("resourceslices", `{.items[*].spec.devices[?(@.name=="`+allocated+`")].attributes.uuid.string}`)
	if got := nodeGPUs.UUID(n.gpuOf("claim")); got != uuid {
		n.t.Errorf("the pod has %s, but the scheduler chose %s", got, uuid)
	}
	n.eventually(n.scrape() + ` | grep '^davit_container_device_info.*pod="claim"'`)
	n.oneInstanceIn(n.example("partition"))
	testNoRequest(n)
}

// testClaimReboot shows that under DRA even a pod without a controller outlives a reboot.
func testClaimReboot(n node) {
	gpu := n.gpuOf("claim")
	container := n.containerOf("claim")
	n.reboot()
	n.awaitNewContainer("claim", container)
	n.hasGPU("claim", gpu)
	n.kubectl("delete", "pod/claim")
}

// switchGatesOn comes late, so that all before it ran on a kubelet with the default gates.
func switchGatesOn(n node) {
	n.restartKubelet("echo 'featureGates: {DRAExtendedResource: true, DRAConsumableCapacity: true, ResourceHealthStatus: true}' " +
		">>/opt/node/kubelet.yaml")
	n.helm("dra.memoryShares=true", "dra.extendedResources.enabled=true")
}

func testMemoryShares(n node) {
	n.until(func() error {
		if !strings.Contains(n.field("resourceslices", "{..allowMultipleAllocations}"), "true") {
			return fmt.Errorf("no device is offered in parts: %s", n.field("resourceslices", "{..devices}"))
		}
		return nil
	})
	n.onlyGPUIn(n.example("memory-share"))
	// Three pods, from the example's template, on two GPUs.
	for _, pod := range []string{"first", "second", "third"} {
		n.startPod(pod, claimSpec("memory-share"))
		told := n.must(fmt.Sprintf("cat /sim/nvidia/gpu%d.last_limit", n.gpuOf(pod)))
		if limit := fmt.Sprint(10<<30, 10<<30, " "); !strings.HasPrefix(told, limit) ||
			!strings.Contains(told, n.containerOf(pod)) {
			n.t.Errorf("NVML was told %q, want %sand the cgroup of %s", told, limit, n.containerOf(pod))
		}
	}
	n.kubectl("delete", "pods", "--all")
}

// testOneShareForTwo names its claim as the pod does, since only then does a kubelet of 1.34 show the device's health.
func testOneShareForTwo(n node) {
	n.cluster.Create(`{"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim", "metadata": {"name": "devices"},
		"spec": {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "nvidia-gpu.davit.dev",
		"capacity": {"requests": {"memory": "1Gi"}}}}]}}}`)
	const twin = `"containers": [{"name": "twin", "image": "docker.io/library/debian:12-slim", "command": ["sleep", "100000"],
		"resources": {"claims": [{"name": "devices"}]}}, `
	n.submit("twins", strings.NewReplacer(`"containers": [`, twin, "ClaimTemplateName", "ClaimName").Replace(claimSpec("devices")))
	n.until(func() error {
		status := n.field("pod/twins", "{.status}")
		if !strings.Contains(status, "share of memory is in use") || !strings.Contains(status, `"health":"Healthy"`) {
			return fmt.Errorf("two containers with one share are %s", status)
		}
		return nil
	})
	n.kubectl("delete", "pod/twins")
}

func testExtendedResource(n node) {
	// A node that once had a device plugin keeps the resource, at zero, and the scheduler then leaves DRA out.
	n.staysPending(podSpec(limitOf(wholeGPU), ""))
	n.restartKubelet("rm /var/lib/kubelet/device-plugins/kubelet_internal_checkpoint")
	n.kubectl("patch", "node/"+nodeName, "--subresource=status", "--type=merge",
		`--patch={"status": {"capacity": {"nvidia.com/gpu": null}, "allocatable": {"nvidia.com/gpu": null}}}`)

	n.startPod("unchanged", podSpec(limitOf(wholeGPU), ""))
	n.gpuOf("unchanged")
	if n.field("pod/unchanged", "{.status.extendedResourceClaimStatus.resourceClaimName}") == "" {
		n.t.Error("no claim serves the pod")
	}
}

// testUninstall takes the manual's steps, which must leave the scheduler no device that nobody would prepare.
func testUninstall(n node) {
	n.kubectl("delete", "pods", "--all")
	n.run("helm", "uninstall", "davit-kube", "--namespace", "davit")
	n.kubectl("delete", "resourceslices", "--field-selector", "spec.driver=dra.davit.dev")
	n.await(driverPod, "{.items}", "[]")
	if left := n.kubectl("get", "resourceslices,deviceclasses", "--output=name"); left != "" {
		n.t.Errorf("the cluster still has %s", left)
	}
}
