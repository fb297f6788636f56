package monitor

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/davit-project/davit/devices"
)

func TestServe(t *testing.T) {
	card := Measured{
		Device: devices.Device{Kind: "a/b", Name: "0", MemoryBytes: 80, Health: devices.HealthOf([]string{"hot"})},
		Reading: devices.Reading{
			Utilization: new(0.5), MemoryUsedBytes: new(uint64(8)),
			PCIeBytes: &devices.Traffic{Received: 1, Transmitted: 2},
			Ports:     []devices.PortReading{{Port: 3, Up: true, Errors: map[string]uint64{"replay": 4}}},
			// These are spelled alike once they are safe.
			Extra: map[string]float64{"a\n": 9, `a\n`: 9},
		},
		Users: []User{{Process: devices.Process{PID: 7, MemoryBytes: new(uint64(6))}, Name: "\xff"}},
	}
	slice := devices.Device{Kind: "a/b", Name: "0:0", MemoryBytes: 10, Partition: &devices.Partition{Parent: "0"}}
	samples := map[string]Sample{
		"a/b": {Devices: []Measured{card, {Device: slice}}},
		"c/d": {Failures: []devices.Failure{{Kind: "c/d", Message: "crashed"}}},
	}
	monitor := &Monitor{kinds: []string{"a/b", "c/d"}, take: func(kind string) Sample { return samples[kind] }}
	m := Exporter{Monitor: monitor, Options: Options{Processes: true}, root: t.TempDir()}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	go func() { _ = m.Serve(listener, time.Minute) }()
	response, err := http.Get("http://" + listener.Addr().String() + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	for line, isWanted := range map[string]bool{
		`davit_backend_up{kind="a/b"} 1`:                                          true,
		`davit_backend_up{kind="c/d"} 0`:                                          true,
		`davit_device_healthy{device="0",kind="a/b"} 0`:                           true,
		`davit_utilization_ratio{device="0",kind="a/b"} 0.5`:                      true,
		`davit_memory_size_bytes{device="0",kind="a/b"} 80`:                       true,
		`davit_memory_size_bytes{device="0:0"`:                                    false,
		`davit_power_watts`:                                                       false,
		`# TYPE davit_pcie_bytes_total counter`:                                   true,
		`davit_pcie_bytes_total{device="0",direction="transmit",kind="a/b"} 2`:    true,
		`davit_link_errors_total{device="0",kind="a/b",link="3",type="replay"} 4`: true,
		`davit_vendor_value{device="0",kind="a/b",name="a\\n"} 9`:                 true,
		`pid="7",process="` + "\ufffd" + `"} 6`:                                   true,
	} {
		if strings.Contains(string(page), line) != isWanted {
			t.Errorf("%s is wanted: %t, in\n%s", line, isWanted, page)
		}
	}
}
