// Hardware checks the davit and davit-hook beside it against a real NVIDIA GPU. It compares
// `davit list` with nvidia-smi, applies the spec to a fresh root, and runs a CUDA kernel there.
// It changes nothing on the host, and needs no network, compiler or container engine.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/davit-project/davit/devices"
)

const kind = "nvidia.com/gpu"

func main() {
	root := flag.String("root", "/", "the host, for a rehearsal on a simulated one")
	save := flag.String("save", "", "keep the output of `davit list --json` in this file")
	flag.Parse()
	var err error
	// The program starts itself again as the container's runtime, and then as its workload.
	switch flag.Arg(0) {
	case "runtime":
		err = runContainer(flag.Arg(1), flag.Args()[2:])
	case "kernel":
		err = runKernel()
	default:
		err = checkAll(*root, *save)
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

func checkAll(root, save string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	davit := func(args ...string) ([]byte, error) {
		return output(exec.Command(filepath.Join(filepath.Dir(self), "davit"), append([]string{"--root", root, "--config", os.DevNull}, args...)...))
	}
	listed, err := davit("list", "--json")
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
	if err := compareWithSMI(filepath.Join(root, "usr/bin"), all); err != nil {
		return err
	}
	fmt.Println("ok: davit list agrees with nvidia-smi")
	spec, err := davit("generate", "--stdout", "--kind", kind)
	if err != nil {
		return err
	}
	return checkInFreshRoot(self, spec, all[usable])
}
