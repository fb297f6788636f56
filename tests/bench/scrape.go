package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/state/allocation"
)

// scrape times the exporter. Its own time is the whole, less what the simulated driver spends on reading its files.
func (b bench) scrape() {
	const gpus, containers = 8, 200
	host := b.split(gpus * (1 + migDevicesPerGPU))
	defer unmount(host.Path("/run"))
	nvidia := host.nvidia
	for i := range containers {
		mig, pid, id := nvidia.MIG[i%len(nvidia.MIG)], 5000+i, fmt.Sprintf("%064x", i+1)
		host.Process(pid, "python", id)
		host.Set("nvidia", fmt.Sprintf("gpu%d.mig%d.pid", mig.GPU, mig.Slot), fmt.Sprint(pid))
		device := devices.Device{
			Kind: "nvidia.com/gpu", Name: fmt.Sprintf("%d:%d", mig.GPU, mig.Slot),
			Partition: &devices.Partition{Parent: fmt.Sprint(mig.GPU), ID: fmt.Sprint(mig.GPUInstance, "/0")},
		}
		check(allocation.Below(host.Root).Enter(allocation.Entry{
			Container: id, Names: allocation.Names{Name: "main", Pod: fmt.Sprint("pod-", i), Namespace: "lab"},
			Devices: allocation.DevicesOf([]devices.Device{device}, allocation.Shared),
		}, pid))
	}
	fmt.Printf("\na scrape of %d GPUs, %d MIG devices and %d containers\n", gpus, len(nvidia.MIG), containers)
	for _, flag := range []string{"--dcgm-names=false", "--dcgm-names"} {
		server := b.davit(host.Host, "metrics", "--listen=0", flag)
		log := bufio.NewReader(must(server.StderrPipe()))
		check(server.Start())
		address := strings.TrimSpace(strings.TrimPrefix(must(log.ReadString('\n')), "davit: serving"))
		var whole, own []time.Duration
		var page []byte
		for range max(*rounds/2, 1) {
			own = append(own, host.ownTime(func() time.Duration {
				start := time.Now()
				page = get(address)
				whole = append(whole, time.Since(start))
				return whole[len(whole)-1]
			}))
		}
		check(server.Process.Kill())
		_ = server.Wait() // it was killed
		fmt.Printf("  %-44s %10s of %s, with %d containers\n", flag, milliseconds(median(own)), milliseconds(median(whole)),
			strings.Count(string(page), "\ndavit_container_device_info"))
	}
}

func get(address string) []byte {
	response, err := http.Get(address)
	check(err)
	defer response.Body.Close()
	return must(io.ReadAll(response.Body))
}
