package vm

import "fmt"

// scrape returns a command for the node that prints the driver's metrics.
func (n node) scrape() string {
	return "busybox wget -q -O - http://" + n.field(driverPod, "{.items[0].status.podIP}") + ":9400/metrics"
}

func testPrometheus(n node) {
	n.startPod("watched", podSpec(limitOf(wholeGPU), ""))
	listens := func() error {
		_, err := n.cluster.Try("grep", "-i", fmt.Sprintf(":%04x ", 9400), "/proc/net/tcp")
		return err
	}
	defer n.cluster.StartDaemon(listens, "kubectl", "port-forward", "--address=127.0.0.1", "--namespace=davit", "daemonset/davit-kube", "9400")()
	prometheus, stop := n.cluster.StartPrometheus("127.0.0.1:9400", "15s")
	defer stop()
	user := `container="main", pod="watched", namespace="default"`
	gpu := n.gpuOf("watched")
	for _, query := range []string{
		fmt.Sprintf(`davit_container_device_info{%s, device="%d", container_id=%q}`, user, gpu, n.containerOf("watched")),
		fmt.Sprintf(`DCGM_FI_DEV_GPU_TEMP{%s, gpu="%d", Hostname=%q}`, user, gpu, nodeName),
	} {
		n.until(func() error { return prometheus.Finds(query) })
	}
	n.kubectl("delete", "pod/watched")
	n.until(func() error { return prometheus.Finds("absent(davit_container_device_info) and on () up == 1") })
}

// testResetBesideTheDriver comes after scrapes, which must have left nothing open.
func testResetBesideTheDriver(n node) {
	const identity = "{.items[*].metadata.uid} {..restartCount}"
	before := n.field(driverPod, identity)
	n.raiseXid(cardAddress, 119, 1)
	n.must(n.scrape() + ` | grep '^davit_device_fault_timestamp_seconds.*code="119"'`)
	n.must("/opt/davit-kube/davit reset nvidia.com/gpu=0")
	n.allocatable(wholeGPU, 2)
	// A probe may have the card open at this very moment.
	n.must("rmmod nvidia_uvm; rmmod nvidia || { sleep 5; rmmod nvidia; }; modprobe nvidia-uvm")
	n.eventually(n.scrape() + ` | grep '^davit_device_healthy{device="0",kind="nvidia.com/gpu"} 1'`)
	n.allocatable(wholeGPU, 2)
	if after := n.field(driverPod, identity); after != before {
		n.t.Errorf("the driver's pod was %s, and is %s", before, after)
	}
}
