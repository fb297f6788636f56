package drivers

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	library "tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

func TestSlurmdTakesTheGresConf(t *testing.T) {
	t.Parallel()
	mig := []sim.MIG{{GPU: 2, GPUInstance: 1, Profile: "3g.40gb"}, {GPU: 2, Slot: 1, GPUInstance: 9, Profile: "1g.10gb"}}
	hardware := rig.Host(t, sim.Scenario{
		NVIDIA:   &sim.NVIDIA{GPUs: 4, Bridged: true, MIG: mig},
		Families: &sim.Families{Names: []string{"gaudi", "mali"}, Count: 2},
		NICs:     []sim.NIC{{Name: "mlx5_0"}},
	})
	// Slurm compares the cores with those of the real machine.
	hardware.Mkdir("/sys/devices/system")
	machine := daemons.NewMachineOn(t, need.Tool(t, "drivers/hosts/hpc"))
	machine.Must("mount", "--rbind", "/sys/devices/system", hardware.Path("/sys/devices/system"))
	conf := machine.Must(rig.Bin(t, "davit"), "--root", hardware.Root, "--config", hardware.ConfigFile(), "list", "--format=gres")
	machine.WriteFile("/etc/slurm/gres.conf", conf)

	settings := regexp.MustCompile(`Gres\w*=\S+`).FindAllString(conf, 2)
	node, _, _ := strings.Cut(machine.Must("slurmd", "-C"), "\n")
	machine.WriteFile("/etc/slurm/slurm.conf", fmt.Sprintf(
		"ClusterName=test\nSlurmctldHost=localhost\nAuthType=auth/none\nCredType=cred/none\nSelectType=select/cons_tres\n%s\n%s %s\n",
		settings[0], node, settings[1]))
	machine.WriteFile("/etc/slurm/cgroup.conf", "CgroupPlugin=disabled\n")
	machine.Must("mkdir", "-p", "/var/spool/slurmd")
	result := rig.Run(t, machine.Command(t.Context(), "slurmd", "-G"))
	output := result.Stdout + result.Stderr
	const gpu = "Name=gpu Type=nvidia_h100_80gb_hbm3"
	result.Want(t, 0, gpu+" Count=1 Index=0", "Links=-1,12,0,0,0", gpu+"_3g.40gb Count=1", "nvidia-cap", "Cores=0-", "ENV_NVML",
		"Name=gaudi Type=gaudi2")
	if strings.Count(output, "Gres Name=") != 7 || regexp.MustCompile(`(?i)error|fatal|warning|ignor`).MatchString(output) {
		t.Errorf("want seven resources and no complaint, got\n%s\nfor\n%s", output, conf)
	}
}

func TestGVisorLoadsTheDriverFromThePlainSet(t *testing.T) {
	t.Parallel()
	h := newNVIDIAHost(t, "nvidia-550")
	h.WriteFile("/etc/davit/config.toml", "specs.plain_dir = '/run/plain'")
	h.generate()
	run := func(specDir string) (_ rig.Result, mounts int) {
		config := rig.Config(h.root("images/debian13-slim"), "/probe", "libcuda.so.1", "libnvidia-ml.so.1")
		cache, err := library.NewCache(library.WithSpecDirs(h.Path(specDir)), library.WithAutoRefresh(false))
		rig.Check(t, err)
		// The library looks for the nodes from outside the host.
		gpu := cache.GetDevice("nvidia.com/gpu=0")
		for _, node := range slices.Concat(gpu.ContainerEdits.DeviceNodes, gpu.GetSpec().ContainerEdits.DeviceNodes) {
			node.HostPath = h.Path(cmp.Or(node.HostPath, node.Path))
		}
		_, err = cache.InjectDevices(config, "nvidia.com/gpu=0")
		rig.Check(t, err)
		return h.exec(need.Tool(t, "drivers/hosts/hpc/usr/bin/runsc"), "--network=none", "--ignore-cgroups",
			"run", "--bundle", rig.Bundle(t, config), "test"), len(config.Mounts)
	}
	start := func(specDir string) (loads bool, mounts int) {
		result, mounts := run(specDir)
		got := parseAnswers(t, result)
		t.Logf("%s: %d mounts, %v", specDir, mounts, got)
		return got.loaded("libcuda.so.1") && got.loaded("libnvidia-ml.so.1"), mounts
	}
	if usual, _ := run("/run/cdi"); usual.Status == 0 || !strings.Contains(usual.Stderr, "needs plain specs") {
		t.Errorf("with the usual set, which cannot give it the driver: %+v", usual)
	}
	// Each mount takes one of gVisor's file descriptors. A container also has volumes, and the engine's own mounts.
	const ofASandbox, ofAPodsContainer, forOthers = 245, 128, 24
	if loads, mounts := start("/run/plain"); !loads || mounts+forOthers > ofASandbox {
		t.Errorf("want the driver, in at most %d mounts", ofASandbox-forOthers)
	}
	h.WriteFile("/etc/davit/config.d/pods.toml", "specs.plain_library_dirs = ['/usr/lib']")
	h.generate()
	if loads, mounts := start("/run/plain"); !loads || mounts+forOthers > ofAPodsContainer {
		t.Errorf("want the driver, in at most %d mounts", ofAPodsContainer-forOthers)
	}
}
