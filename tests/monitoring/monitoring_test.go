// Package monitoring has a real Prometheus judge the exporter, the dashboard and the alerts.
package monitoring

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

func TestEachAlertFires(t *testing.T) {
	promtool := need.Tool(t, "prometheus/usr/bin/promtool")
	rig.Run(t, exec.Command(promtool, "test", "rules", "testdata/alerts.yaml")).Want(t, 0, "SUCCESS")
}

var nvidia = sim.NVIDIA{GPUs: 3, Fabric: true, MIG: []sim.MIG{{GPU: 2, GPUInstance: 9, Profile: "1g.10gb"}}}

// serve has an Xid on GPU 0, a pod at work on GPU 1, and GPU 2 in MIG mode. Its machine has no network.
func serve(t *testing.T, flags ...string) *rig.Rig {
	t.Parallel()
	r := rig.On(t, daemons.NewMachine(t), sim.Scenario{NVIDIA: &nvidia}).Generate()
	r.Host.Log(nvidia.Xid(0, 48))
	r.Host.Set("nvidia", "gpu1.pid", "4242")
	r.Host.Set("nvidia", "gpu1.clock_reasons", "32")
	id := strings.Repeat("ab", 32)
	r.Host.Process(4242, "secret", id)
	rig.Check(t, allocation.Below(r.Host.Root).Enter(allocation.Entry{
		Container: id, Names: allocation.Names{Name: "main", Pod: "train", Namespace: "lab"},
		Devices: []allocation.Device{{Kind: "nvidia.com/gpu", Name: "1", Whole: "1", Use: allocation.Shared}},
	}, 4242))
	r.StartDaemon(func() error { _, err := scrape(r); return err }, rig.DavitCommand(t, r.Host, append([]string{"metrics"}, flags...)...).Args...)
	return r
}

func scrape(r *rig.Rig) (string, error) {
	return r.Try("busybox", "wget", "-q", "-O-", "http://127.0.0.1:9400/metrics")
}

func TestPrometheusHasDataForEachQuery(t *testing.T) {
	r := serve(t, "--listen=9400", "--dcgm-names")
	prometheus, _ := r.StartPrometheus("127.0.0.1:9400", "2s")
	text, err := os.ReadFile("../../packaging/kubernetes/chart/files/dashboard.json")
	rig.Check(t, err)
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	rig.Check(t, json.Unmarshal(text, &dashboard))
	queries := []string{
		`davit_container_memory_used_bytes{device="1"} == 30 * 2^30`, `davit_container_utilization_ratio == 0.9`,
		`davit_container_device_info{device="1", container="main", pod="train", namespace="lab"}`,
		`davit_device_state{device="0", state="unhealthy", remedy="reset"}`, `davit_throttled{device="1", reason="heat"} == 1`,
		`davit_process_memory_bytes{process="secret"}`, `davit_reboot_pending == 0`,
		`DCGM_FI_DEV_GPU_UTIL{gpu="1", device="nvidia1", pod="train", namespace="lab", container="main", Hostname!=""} == 93`,
		`DCGM_FI_DEV_SM_CLOCK{pci_bus_id="00000000:1A:00.0", UUID="` + nvidia.UUID(0) + `"} == 1980`,
		`DCGM_FI_DEV_POWER_USAGE == 612.3`, `DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION == 5000`, `DCGM_FI_DEV_ENC_UTIL == 25`,
		`DCGM_FI_DEV_XID_ERRORS{gpu="0", err_code="48"} == 48`, `count(DCGM_FI_DEV_GPU_TEMP) == 3`,
		`DCGM_FI_DEV_FB_FREE{gpu="2", GPU_I_PROFILE="1g.10gb", GPU_I_ID="9"} > 9000 < 10241`,
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.NewReplacer("$instance", ".*", "$kind", ".*").Replace(target.Expr))
		}
	}
	for _, query := range queries {
		r.Eventually(func() error { return prometheus.Finds(query) })
	}
	r.Must("sh", "-c", `rm "$0"/*.so*`, r.Host.Path(nvidia.LibraryDir()))
	r.Eventually(func() error { return prometheus.Finds("davit_reboot_pending == 1") })
}

func TestAPortForOtherHostsNamesNoProcess(t *testing.T) {
	page, err := scrape(serve(t, "--listen=0.0.0.0:9400"))
	rig.Check(t, err)
	if strings.Contains(page, "secret") || strings.Contains(page, "pid=") || !strings.Contains(page, "davit_container_memory_used") {
		t.Error(page)
	}
}
