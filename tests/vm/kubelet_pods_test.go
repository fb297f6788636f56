package vm

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/davit-project/davit/tests/rig"
)

// podSpec is that of a pod that waits. Its image says NVIDIA_VISIBLE_DEVICES=all.
// resources goes into its container's, and more into the spec itself.
func podSpec(resources, more string) string {
	return fmt.Sprintf(`{%s "terminationGracePeriodSeconds": 1, "automountServiceAccountToken": false,
		"containers": [{"name": "main", "image": "docker.io/library/debian:12-slim", "command": ["sleep", "100000"],
		"resources": {%s}}]}`, more, resources)
}

func limitOf(resource string) string { return fmt.Sprintf(`"limits": {%q: 1}`, resource) }

func (n node) submit(name, spec string) {
	n.cluster.Create(fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": %q}, "spec": %s}`, name, spec))
}

// startPod waits until a new pod runs.
func (n node) startPod(name, spec string) {
	n.t.Helper()
	n.submit(name, spec)
	n.until(func() error {
		phase := n.field("pod/"+name, "{.status.phase}")
		if phase == "Running" {
			return nil
		}
		if phase == "Failed" {
			n.t.Fatalf("the pod %s failed: %s", name, n.field("pod/"+name, "{.status}"))
		}
		return fmt.Errorf("the pod %s is %s, want Running", name, phase)
	})
}

// claimSpec is podSpec for a pod with a claim from a template.
func claimSpec(template string) string {
	return podSpec(`"claims": [{"name": "devices"}]`,
		fmt.Sprintf(`"resourceClaims": [{"name": "devices", "resourceClaimTemplateName": %q}],`, template))
}

// staysPending wants the scheduler to find no room for a pod, and removes that.
func (n node) staysPending(spec string) {
	n.t.Helper()
	n.submit("pending", spec)
	n.await("pod/pending", `{.status.conditions[?(@.type=="PodScheduled")].reason}`, "Unschedulable")
	n.kubectl("delete", "pod/pending")
}

// example runs a shipped example to its end, and returns the paths that it lists.
func (n node) example(name string) string {
	n.t.Helper()
	n.kubectl("apply", "-f", n.packaging+"/examples/"+name+".yaml")
	n.kubectl("wait", "--for=jsonpath={.status.phase}=Succeeded", "--timeout="+patience.String(), "pod/"+name)
	paths := n.kubectl("logs", name)
	n.kubectl("delete", "pod/"+name)
	return paths
}

func (n node) finds(pod string, want rig.Answers) {
	n.t.Helper()
	want.Compare(n.t, n.kubectl(append([]string{"exec", pod, "--"}, want.Command()...)...))
}

var gpuNode = regexp.MustCompile(`/dev/nvidia[0-9]+`)

// onlyGPUIn wants exactly one GPU's node among some paths, and returns the index of that GPU.
func (n node) onlyGPUIn(paths string) int {
	n.t.Helper()
	found := strings.Join(gpuNode.FindAllString(paths, -1), " ")
	for index := range nodeGPUs.GPUs {
		if found == nodeOfGPU(index) {
			return index
		}
	}
	n.t.Fatalf("want one GPU's node, got %q in:\n%s", found, paths)
	return 0
}

func nodeOfGPU(index int) string { return fmt.Sprint("/dev/nvidia", nodeGPUs.Minor(index)) }

// gpuOf wants a pod to have the driver's library and one GPU, and returns the index of that GPU.
// The pod makes the other GPUs' nodes for itself, to show that the device filter keeps it from them.
func (n node) gpuOf(pod string) int {
	n.t.Helper()
	own := n.onlyGPUIn(n.kubectl("exec", pod, "--", "/probe", "nodes", "/dev"))
	want := rig.Answers{
		"load libcuda.so.1":      "libcuda.so." + nodeGPUs.DriverVersion(),
		"open /dev/nvidiactl":    "ok",
		"open " + nodeOfGPU(own): "ok",
	}
	script := ""
	for index := range nodeGPUs.GPUs {
		if index != own {
			script += fmt.Sprintf("rm -f /dev/other%d; mknod /dev/other%[1]d c 195 %d; ", index, nodeGPUs.Minor(index))
			want[fmt.Sprint("open /dev/other", index)] = "denied by the cgroup"
		}
	}
	command := append([]string{"exec", pod, "--", "sh", "-ec", script + `exec "$@"`, "sh"}, want.Command()...)
	want.Compare(n.t, n.kubectl(command...))
	return own
}

// hasGPU is gpuOf for a pod whose GPU is known.
func (n node) hasGPU(pod string, want int) {
	n.t.Helper()
	if got := n.gpuOf(pod); got != want {
		n.t.Errorf("the pod %s has GPU %d, want %d", pod, got, want)
	}
}

func (n node) containerOf(pod string) string {
	n.t.Helper()
	return strings.TrimPrefix(n.field("pod/"+pod, "{.status.containerStatuses[0].containerID}"), "containerd://")
}

// awaitNewContainer waits until another container than this one runs in a pod.
func (n node) awaitNewContainer(pod, old string) {
	n.t.Helper()
	n.until(func() error {
		if n.containerOf(pod) == old || n.field("pod/"+pod, "{.status.containerStatuses[0].state.running}") == "" {
			return fmt.Errorf("no new container runs in the pod %s: %s", pod, n.field("pod/"+pod, "{.status}"))
		}
		return nil
	})
}
