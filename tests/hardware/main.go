// Hardware checks the davit and davit-hook beside it against a real NVIDIA GPU. It compares `davit list` with nvidia-smi,
// checks `ps`, the metrics and `nvidia-container-cli info`, applies the spec to a fresh root, and runs a CUDA kernel there,
// with the host's driver and with a kept one. It changes nothing on the host, and needs no network, compiler or engine.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/driver/kept"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/sys/procs"
)

const (
	kind     = "nvidia.com/gpu"
	specFile = "/run/cdi/davit-nvidia.com-gpu.json"
)

func main() {
	root := flag.String("root", "/", "the host, for a rehearsal on a simulated one")
	save := flag.String("save", "", "keep the output of `davit list --json` in this file")
	flag.Parse()
	self, err := os.Executable()
	k := kit{self, *root}
	// The program starts itself again in a sandbox, there as the container's runtime, and then as its workload.
	switch {
	case err != nil:
	case flag.Arg(0) == "sandbox":
		err = k.checkAll(*save)
	case flag.Arg(0) == "runtime":
		err = k.runContainer(flag.Args()[1:])
	case flag.Arg(0) == "kernel":
		err = runKernel()
	default:
		err = runInSandbox(self)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		os.Exit(1)
	}
}

func output(cmd *exec.Cmd) ([]byte, error) {
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return out, err
}

// kit is this program, and the host that it checks.
type kit struct{ self, root string }

const configFile = work + "/config.toml"

func (k kit) davit(args ...string) ([]byte, error) {
	return output(exec.Command(filepath.Join(filepath.Dir(k.self), "davit"), append([]string{"--root", k.root, "--config", configFile}, args...)...))
}

// expect makes a check of a command's result.
func expect(what, want string) func([]byte, error) error {
	return func(said []byte, err error) error {
		if err != nil {
			return err
		} else if !regexp.MustCompile(want).Match(said) {
			return fmt.Errorf("%s: nothing matches %s in:\n%s", what, want, said)
		}
		fmt.Fprintln(os.Stderr, "ok:", what)
		return nil
	}
}

func (k kit) checkAll(save string) error {
	if err := shield(k.root); err != nil {
		return err
	}
	// The state is on a tmpfs, so the kept driver is a copy, and no file of the host gets a further link.
	if err := os.WriteFile(configFile, fmt.Appendf(nil, "state_dir = %q\n", work+"/state"), 0o644); err != nil {
		return err
	}
	listed, err := k.davit("list", "--json")
	if err == nil && save != "" {
		err = os.WriteFile(save, listed, 0o644)
	}
	var inventory devices.Inventory
	if err == nil {
		err = json.Unmarshal(listed, &inventory)
	}
	if err != nil {
		return err
	}
	all := inventory.OfKind(kind)
	usable := slices.IndexFunc(all, func(d devices.Device) bool { return !d.Lost() && !d.Split })
	if usable < 0 {
		return fmt.Errorf("davit lists no usable %s", kind)
	}
	if err := compareWithSMI(filepath.Join(k.root, "usr/bin"), all); err != nil {
		return err
	}
	fmt.Println("ok: davit list agrees with nvidia-smi")
	// A plain `generate` would load modules and make nodes.
	spec, err := k.davit("generate", "--stdout", "--kind", kind)
	if err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(specFile, spec, 0o644), allocation.Open(k.root, procs.Host).Prepare()); err != nil {
		return err
	}
	device := all[usable]
	info := &exec.Cmd{Path: filepath.Join(filepath.Dir(k.self), "davit-hook"), Args: []string{"nvidia-container-cli", "info"}}
	return errors.Join(
		k.checkInFreshRoot("the host's driver", device),
		k.checkKeptDriver(device),
		expect("the metrics have the device's memory in use", `(?m)^davit_(partition_)?memory_used_bytes\{device="`+device.Name+`"`)(k.davit("metrics")),
		expect("the metrics have dcgm-exporter's names", `(?m)^DCGM_FI_DEV_GPU_TEMP\{.* [1-9][0-9]+$`)(k.davit("metrics", "--dcgm-names")),
		expect("nvidia-container-cli info names the driver and the GPU", `(?s)NVRM version: +`+device.DriverVersion+`.*`+all[0].UUID)(output(info)),
	)
}

func (k kit) checkKeptDriver(device devices.Device) error {
	call, err := hookcall.ApplyIn(specdir.Read(specFile).Spec.ContainerEdits.Hooks)
	if err != nil {
		return err
	}
	if err := kept.Keep(call.Rules); err != nil {
		return fmt.Errorf("cannot keep the driver: %w", err)
	}
	// Only the kept driver is on a tmpfs, so the mounts show which one a container has.
	mounts := k.inFreshRoot(device, "/bin/sh", "-c", `while read -r line; do echo "$line"; done </proc/self/mountinfo`)
	return errors.Join(
		expect("a container gets the kept driver", `davit-hardware/state/drivers/`)(output(mounts)),
		k.checkInFreshRoot("the kept driver", device),
	)
}
