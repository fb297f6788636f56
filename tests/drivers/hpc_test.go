package drivers

import (
	"fmt"
	"os"
	"regexp"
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
	hardware := rig.Host(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 1}})
	usual, plain := rig.Dir(t), rig.Dir(t)
	hardware.Configure("plain", "specs.plain_dir = '"+plain+"'")
	rig.Davit(t, hardware, "generate", "--output-dir", usual).Want(t, 0)
	machine := daemons.NewMachineOn(t, need.Tool(t, "drivers/hosts/hpc"))
	// The usual set is the control: gVisor does not run its hook.
	for dir, want := range map[string]rig.Answers{
		plain: {"load libcuda.so.1": "libcuda.so.550.163.01", "run nvidia-smi": "nvidia-smi 550.163.01"},
		usual: {"load libcuda.so.1": "missing"},
	} {
		config := rig.Config(rig.Image(t, sim.Glibc).Root, want.Command()...)
		cache, err := library.NewCache(library.WithSpecDirs(dir), library.WithAutoRefresh(false))
		rig.Check(t, err)
		_, err = cache.InjectDevices(config, "nvidia.com/gpu=0")
		rig.Check(t, err)
		want.Compare(t, machine.Must("runsc", "--network=none", "--ignore-cgroups",
			"run", "--bundle", rig.Bundle(t, config), fmt.Sprint("test", os.Getpid())))
	}
}
