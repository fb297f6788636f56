package cli

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/davit-project/davit/cmd/davit/internal/partition"
	"github.com/davit-project/davit/cmd/internal/monitor"
	"github.com/davit-project/davit/devices"
)

func wantText(t *testing.T, got string, wantLines ...string) {
	t.Helper()
	if want := strings.Join(wantLines, "\n") + "\n"; got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func printed[T any](printText func(io.Writer, T), value T) string {
	var out strings.Builder
	printText(&out, value)
	return out.String()
}

var (
	card = devices.Device{
		Kind: "a/b", Name: "0", Model: "Big\x1b[2J", MemoryBytes: 3 << 29, NUMANode: new(0),
		PCI: &devices.PCI{Address: "0000:01:00.0", CPUs: "0-3"}, Health: devices.HealthOf(nil),
	}
	slice = devices.Device{
		Kind: "a/b", Name: "0:0", MemoryBytes: 512 << 20, ComputeUnits: 2,
		Partition: &devices.Partition{Parent: "0", Type: "mig", Template: "1g"},
	}
)

func TestPrintDevices(t *testing.T) {
	kind := devices.Kind{Name: "a/b", Optional: []devices.Optional{{Name: "switch"}}}
	inventory := devices.Inventory{Devices: []devices.Device{card, slice}, Kinds: []devices.Kind{kind}}
	wantText(t, printed(printDevices, inventory),
		`DEVICE     MODEL       MEMORY   PCI           NUMA  HEALTH`,
		`a/b=0      Big\x1b[2J  1.5 GiB  0000:01:00.0  0     healthy`,
		`└ a/b=0:0  mig 1g      512 MiB  -             -     -`,
		``,
		`a/b also has, on request: switch`)
}

func TestPrintPartitions(t *testing.T) {
	wantText(t, printed(printPartitions, partition.Listing{
		Partitions: []partition.ListedPartition{{Device: slice, Leased: true}},
		Templates: []partition.ListedTemplate{
			{Device: "a/b=0", Template: devices.Template{Name: "1g", Fits: new(0)}},
			{Device: "a/b=1", Template: devices.Template{Name: "DPX", Together: true}},
		},
	}),
		"PARTITION  TYPE  TEMPLATE  MEMORY   UNITS  LIFETIME",
		"a/b=0:0    mig   1g        512 MiB  2      one container",
		"",
		"DEVICE  TEMPLATE  FITS  NOTE",
		"a/b=0   1g        0     -",
		"a/b=1   DPX       -     all in one step")
}

func TestTopShowsWholeDevicesAndTheirProcesses(t *testing.T) {
	reading := devices.Reading{Utilization: new(0.25), MemoryUsedBytes: new(uint64(0)), PowerWatts: new(70.4)}
	user := monitor.User{Process: devices.Process{PID: 7}, Name: "train", Container: "0123456789abcdef"}
	wantText(t, topFrame(monitor.Sample{Devices: []monitor.Measured{
		{Device: card, Reading: reading, Users: []monitor.User{user}}, {Device: slice},
	}}),
		`DEVICE  MODEL       BUSY  USED  MEMORY   POWER  HEALTH`,
		`a/b=0   Big\x1b[2J  25%   0     1.5 GiB  70 W   healthy`,
		``,
		`DEVICE  PID  PROCESS  CONTAINER`,
		`a/b=0   7    train    0123456789ab`)
}

func TestFitScreen(t *testing.T) {
	failures := []devices.Failure{{Kind: "a/b", Message: "hung"}}
	for rows, want := range map[int]string{
		5: "\x1b[Ha/b: hung\x1b[K\n1\x1b[K\n2\x1b[K\n3\x1b[K\n\x1b[J",
		4: "\x1b[Ha/b: hung\x1b[K\n1\x1b[K\n(2 more lines; narrow the view with --kind)\x1b[K\n\x1b[J",
	} {
		if got := fitScreen("1\n2\n3\n", failures, rows); got != want {
			t.Errorf("%d rows: got %q, want %q", rows, got, want)
		}
	}
}

func TestListenAddress(t *testing.T) {
	for flag, want := range map[string]string{
		"9400": "127.0.0.1:9400", ":9400": "127.0.0.1:9400", "[::]:1": "[::]:1", "host": "", "65536": "", "": "",
	} {
		if got, ok := listenAddress(" " + flag); ok != (want != "") || ok && got != want {
			t.Errorf("%q: got %q, %t", flag, got, ok)
		}
	}
}

func TestAResultThatCannotBeWrittenIsAFailure(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer full.Close()
	t.Setenv("DAVIT_STATE_DIR", t.TempDir())
	args := []string{"davit", "configure", "docker", "--dry-run", "--config-file", t.TempDir() + "/daemon.json"}
	var stderr strings.Builder
	if status := Run(t.Context(), args, full, &stderr); status != 1 || !strings.Contains(stderr.String(), "no space") {
		t.Errorf("status %d, and it says: %s", status, &stderr)
	}
}
