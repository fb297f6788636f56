package provider

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
)

func TestMountRules(t *testing.T) {
	for _, c := range []struct{ onHost, inContainer, want string }{
		{"/opt//tool", "", "0 libraries; [/opt] [tool] into /opt as "},
		{"/opt/liba.so.1", "/usr/lib/libb.so", "1 libraries; [/opt] [liba.so.1] into /usr/lib as libb.so"},
		{"/o*t/a?", "/bin/a?", `0 libraries; [/o\*t] [a\?] into /bin as `},
		{"opt/a", "", "not a plain absolute path"},
		{"/opt/../etc", "", "not a plain absolute path"},
		{"/opt/a", "/", "not a plain absolute path"},
		{"/opt/a", "/b:c", "has a colon"},
	} {
		var mount mountPath
		copy(mount.Host[:], c.onHost)
		copy(mount.Guest[:], c.inContainer)
		r, err := mountRules([]mountPath{mount})
		got := fmt.Sprint(err)
		if err == nil {
			s := r.Files[0]
			got = fmt.Sprintf("%d libraries; %v %v into %s as %s", len(r.Libraries), s.Dirs, s.Names, s.Into, s.As)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestImpossibleMetricsAreAbsent(t *testing.T) {
	for want, metrics := range map[string]deviceMetrics{
		`"utilization":0.5,"memoryUsedBytes":0,"powerWatts":75,"temperatureCelsius":-3}`: {
			Percent: 50, Watts: 75, Celsius: -3,
		},
		`"device":"","memoryUsedBytes":0}`: {Percent: 101, Watts: math.Inf(1), Celsius: math.NaN()},
	} {
		var reading devices.Reading
		err := metrics.copyTo(&reading)
		if got, _ := json.Marshal(reading); err != nil || !strings.HasSuffix(string(got), want) {
			t.Errorf("got %s and %v, want %s", got, err, want)
		}
	}
}

func TestMeasuringNoDevice(t *testing.T) {
	b := backend{library: library{path: "started"}}
	if readings, err := b.Measure(nil); err != nil || len(readings) > 0 {
		t.Errorf("got %v and %v", readings, err)
	}
}
