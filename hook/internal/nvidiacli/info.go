package nvidiacli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/hook/internal/plan"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/text"
)

// inventory has davit ask the driver of the host that NVIDIA's spec was made of.
func inventory() ([]devices.Device, error) {
	root := "/"
	if call, err := plan.OwnCall(hookcall.NVIDIAKind); err == nil {
		root = cmp.Or(call.Rules.SysRoot, root)
	}
	return hookcall.List(root, hookcall.NVIDIAKind)
}

// brands are libnvidia-container's spellings, where they have more capitals than the first.
var brands = map[string]string{
	"geforce": "GeForce", "geforcertx": "GeForceRTX", "titan": "TITAN", "titanrtx": "TitanRTX", "quadrortx": "QuadroRTX",
	"nvidiartx": "NvidiaRTX", "nvs": "NVS", "grid": "GRID",
}

func info(args []string, stdout io.Writer) error {
	flags := newFlags("", "")
	var asCSV bool
	flags.switches(&asCSV, "csv")
	if _, err := flags.parse(args, 0); err != nil {
		return err
	}
	all, err := inventory()
	gpus := lists.Filter(all, func(d devices.Device) bool { return d.Partition == nil && !d.Lost() && len(d.Nodes) > 0 })
	if err == nil && len(gpus) == 0 {
		err = errors.New("this host has no usable NVIDIA GPU; run `davit doctor`")
	}
	if err != nil {
		return inStage("initialization", err)
	}
	printTable(stdout, asCSV, []string{"NVRM version", "CUDA version"}, []string{gpus[0].DriverVersion, gpus[0].Properties["cudaVersion"]})
	fmt.Fprintln(stdout)
	printTable(stdout, asCSV, []string{"Device Index", "Device Minor", "Model", "Brand", "GPU UUID", "Bus Location", "Architecture"},
		lists.Map(gpus, func(d devices.Device) []string {
			brand := cmp.Or(d.Properties["brand"], "unknown")
			return []string{
				d.Name, strings.TrimPrefix(d.Nodes[0], "/dev/nvidia"), d.Model, cmp.Or(brands[brand], strings.ToUpper(brand[:1])+brand[1:]),
				d.UUID, "0000" + cmp.Or(d.PCI, &devices.PCI{Address: "0000:00:00.0"}).Address, d.Properties["computeCapability"],
			}
		})...)
	return nil
}

// printTable quotes nothing, and keeps commas out of the values, because callers split each line and go by position.
func printTable(out io.Writer, asCSV bool, titles []string, rows ...[]string) {
	if asCSV {
		fmt.Fprintln(out, strings.Join(titles, ","))
	}
	for i, row := range rows {
		row = lists.Map(row, func(value string) string { return strings.ReplaceAll(text.Line(value), ",", " ") })
		if asCSV {
			fmt.Fprintln(out, strings.Join(row, ","))
			continue
		}
		if i > 0 {
			fmt.Fprintln(out)
		}
		for column, title := range titles {
			fmt.Fprintf(out, "%-15s %s\n", title+":", row[column])
		}
	}
}
