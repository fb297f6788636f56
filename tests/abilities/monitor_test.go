package abilities

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

const (
	hostile     = "a\"b\\c\nd\x1b[2J\t\xff\u202e"
	containerID = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
)

// busyBench has one process on a device of each vendor.
func busyBench(t *testing.T, name string) bench {
	b := newBench(t, rig.Scenario(t, "mixed"))
	b.Process(4242, name, containerID)
	for driver, key := range map[string]string{"nvidia": "gpu1.pid", "intel": "pid.0", "ascend": "pid.2", "provider": "pid.1"} {
		b.Set(driver, key, "4242")
	}
	for _, node := range []string{"1002", "1003"} {
		b.Write("/sys/class/kfd/kfd/proc/4242/vram_"+node, "1048576\n")
	}
	return b
}

func TestHealth(t *testing.T) {
	t.Parallel()
	b := newBench(t, rig.Scenario(t, "mixed"))
	if out := b.davit("list").Want(t, 0); out.Stderr != "" {
		t.Errorf("a sound host has complaints: %s", out.Stderr)
	}
	b.Set("nvidia", "gpu0.ecc", "2")
	b.Set("nvidia", "gpu0.remap_failed", "1")
	b.Set("nvidia", "gpu1.links_down", "3")
	b.Set("intel", "ecc.0", "4")
	b.Set("intel", "port_down.0", "1")
	b.Set("intel", "wedged.1", "1")
	b.Set("intel", "lost.2", "1")
	b.Set("ascend", "alarm.2", "2")
	b.Set("ascend", "ecc.5", "6")
	b.Write("/sys/devices/pci0000:00/0000:40:00.0/ras/umc_err_count", "ue: 5\nce: 0\n")
	b.davit("list").Want(t, 0,
		"nvidia.com/gpu=0 is unhealthy: 2 uncorrectable ECC errors", "row could not be remapped", "nvidia.com/gpu=1 is unhealthy: 3 of 18 NVLinks are down",
		"intel.com/gpu=0 is unhealthy: 4 uncorrectable errors; fabric port 1 is down", "intel.com/gpu=1 is unhealthy: it needs a reset", "intel.com/npu=0 is lost",
		"ascend.com/npu=2 is unhealthy: alarm of level 2, code 80E01801", "ascend.com/npu=5 is unhealthy: 6 uncorrectable", "amd.com/gpu=0 is unhealthy: 5 uncorrectable errors in umc")
	b.davit("pick", "--kind=ascend.com/npu").Want(t, 1, "2 not healthy")
	b.davit("metrics").Want(t, 0, `davit_device_healthy{device="1",kind="nvidia.com/gpu"} 0`, `davit_link_up{device="1",kind="nvidia.com/gpu",link="2"} 0`)
}

func lint(t *testing.T, metrics string) {
	t.Helper()
	if problems, err := promlint.New(strings.NewReader(metrics)).Lint(); err != nil || len(problems) > 0 || metrics == "" {
		t.Errorf("the linter says %v, %v", problems, err)
	}
}

func TestMetricsOfEveryVendor(t *testing.T) {
	t.Parallel()
	b := busyBench(t, "python")
	out := b.davit("metrics").Want(t, 0,
		`davit_pcie_bytes_per_second{device="1",direction="receive",kind="nvidia.com/gpu"} 409600`,
		`davit_link_bytes_total{device="1",direction="transmit",kind="nvidia.com/gpu",link="2"} 10240`,
		`davit_link_errors_total{device="0",kind="nvidia.com/gpu",link="1",type="crc_flit"} 3`,
		`davit_pcie_bytes_total{device="0",direction="transmit",kind="intel.com/gpu"} 4000`,
		`davit_link_bytes_total{device="0",direction="receive",kind="intel.com/gpu",link="1"} 5000`,
		`davit_vendor_value{device="1",kind="example.com/xpu",name="fanRPM"} 1800`)
	lint(t, out.Stdout)
	// Utilization, memory used, power, temperature, and the process's memory.
	for labels, want := range map[string][5]float64{
		`device="1",kind="nvidia.com/gpu"`:  {0.93, 0, 612.3, 68, 30 << 30},
		`device="0",kind="intel.com/gpu"`:   {0.5, 2 << 30, 280, 47, 1 << 30},
		`device="2",kind="ascend.com/npu"`:  {0.87, 3 << 30, 93.5, 42, 2 << 30},
		`device="1",kind="amd.com/gpu"`:     {0, 1 << 30, 141, 44, 2 << 20},
		`device="1",kind="example.com/xpu"`: {0.64, 1 << 30, 75.5, 51, 512 << 20},
	} {
		for i, series := range []string{"utilization_ratio{%s}", "memory_used_bytes{%s}", "power_watts{%s}", "temperature_celsius{%s}",
			`process_memory_bytes{container_id="` + containerID + `",%s,pid="4242",process="python"}`} {
			out.Want(t, 0, "\ndavit_"+fmt.Sprintf(series, labels)+" "+strconv.FormatFloat(want[i], 'g', -1, 64)+"\n")
		}
	}
	b.Set("nvidia", "blackwell", "1")
	b.davit("metrics").Want(t, 0, `link="17",type="symbol"} 5`)
}

func TestHostileNamesStayText(t *testing.T) {
	t.Parallel()
	b := busyBench(t, hostile)
	for driver, key := range map[string]string{"nvidia": "gpu0.name", "intel": "model.0", "provider": "model"} {
		b.Set(driver, key, hostile)
	}
	for _, command := range []string{"metrics", "top", "list"} {
		out := b.davit(command).Want(t, 0, "[2J").Stdout
		if command == "metrics" {
			lint(t, out)
		}
		if strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) || strings.Contains(out, "\nd\\x1b") {
			t.Errorf("%s prints control characters: %q", command, out)
		}
	}
}

func TestTopShowsARealContainer(t *testing.T) {
	t.Parallel()
	r := rig.New(t, sim.Scenario{NVIDIA: &sim.NVIDIA{GPUs: 2}}).Generate()
	id := start(t, r, "--device=nvidia.com/gpu=1", "--name=web")
	pid, err := r.Podman("inspect", "--format={{.State.Pid}}", id)
	rig.Check(t, err)
	r.Host.Set("nvidia", "gpu1.pid", pid)
	out := r.Davit("top", "--count=2", "--interval=10ms").Want(t, 0, "93%", "612 W", "68 °C").Stdout
	if want := "nvidia.com/gpu=1 " + strings.TrimSpace(pid) + " sleep " + id[:12] + " (web) 90% 30 GiB"; strings.Count(strings.Join(strings.Fields(out), " "), want) != 2 {
		t.Errorf("want %q twice in:\n%s", want, out)
	}
	remove(t, r, id)
}

func TestTopRedrawsATerminal(t *testing.T) {
	t.Parallel()
	b := busyBench(t, "python")
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	rig.Check(t, err)
	defer screen.Close()
	rig.Check(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	rig.Check(t, unix.IoctlSetWinsize(int(screen.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 6, Col: 200}))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	rig.Check(t, err)
	terminal, err := os.OpenFile("/dev/pts/"+strconv.Itoa(number), os.O_RDWR|unix.O_NOCTTY, 0)
	rig.Check(t, err)
	cmd := rig.DavitCommand(t, b.Host, "top", "--interval=10ms")
	cmd.Stdout = terminal
	rig.Check(t, cmd.Start())
	terminal.Close()
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	for lines, frames := bufio.NewScanner(screen), 0; frames < 2; {
		if !lines.Scan() {
			t.Fatal("top ended")
		}
		if strings.Contains(lines.Text(), "more lines") {
			frames++
		}
	}
}

func TestServingMetrics(t *testing.T) {
	t.Parallel()
	b := busyBench(t, "python")
	// A scrape that waited for the hung driver would outlast the test.
	b.Configure("timeout", `probe_timeout = "1h"`)
	scrape, server := b.serveMetrics()
	scrape().Want(t, http.StatusOK, `davit_backend_up{kind="nvidia.com/gpu"} 1`)
	if left := childrenOf(server); len(left) > 0 {
		t.Errorf("the back ends %v keep their devices open between scrapes", left)
	}
	b.Set("provider", "fault", "segfault")
	scrape().Want(t, http.StatusOK, `davit_backend_up{kind="example.com/xpu"} 0`)
	b.Set("provider", "fault", "")
	b.Set("nvidia", "fault", "hang")
	for range 3 {
		out := scrape().Want(t, http.StatusOK, `davit_backend_up{kind="nvidia.com/gpu"} 0`, `davit_power_watts{device="1",kind="example.com/xpu"}`)
		if strings.Count(out.Stdout, "nvidia.com") != 1 {
			t.Errorf("the hung driver has series:\n%s", out.Stdout)
		}
	}
	b.davit("metrics", "--timeout=200ms", "--kind=nvidia.com/gpu").Want(t, 1, `davit_backend_up{kind="nvidia.com/gpu"} 0`, "no answer within 200ms")
	b.davit("metrics", "--listen=everywhere").Want(t, 2)
}

// serveMetrics runs `davit metrics --listen` until the test ends. It returns a scrape, and the process's ID.
func (b bench) serveMetrics() (scrape func() rig.Result, pid int) {
	t := b.t
	cmd := rig.DavitCommand(t, b.Host, "metrics", "--listen=:0", "--timeout=5s")
	log, err := cmd.StderrPipe()
	rig.Check(t, err)
	rig.Check(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	line, _ := bufio.NewReader(log).ReadString('\n')
	url, onLoopback := strings.CutPrefix(strings.TrimSpace(line), "davit: serving http://127.0.0.1:")
	if !onLoopback {
		t.Fatalf("it says %q", line)
	}
	return func() rig.Result {
		response, err := http.Get("http://127.0.0.1:" + url)
		rig.Check(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		rig.Check(t, err)
		lint(t, string(body))
		return rig.Result{Stdout: string(body), Status: response.StatusCode}
	}, cmd.Process.Pid
}

func TestAMDsClocksAndMemoryErrors(t *testing.T) {
	t.Parallel()
	for _, aca := range []bool{false, true} {
		b := newBench(t, sim.Scenario{AMD: &sim.AMD{Modes: []string{"SPX"}, ACA: aca}})
		b.davit("metrics").Want(t, 0,
			`davit_clock_hertz{clock="compute",device="0",kind="amd.com/gpu"} 2.1e+09`,
			`davit_clock_hertz{clock="memory",device="0",kind="amd.com/gpu"} 9e+08`,
			`davit_ecc_errors_total{device="0",kind="amd.com/gpu",type="corrected"} 3`,
			`davit_ecc_errors_total{device="0",kind="amd.com/gpu",type="uncorrected"} 0`)
	}
}
