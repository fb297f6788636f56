package monitor

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/sys/procs"
)

func TestAHungDriverDelaysOneCallAndIsAskedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answer := make(chan struct{})
		var asked atomic.Int32
		m := Monitor{kinds: []string{"hung", "quick"}, take: func(kind string) Sample {
			if kind == "hung" {
				asked.Add(1)
				<-answer
			}
			return Sample{Devices: []Measured{{Device: devices.Device{Kind: kind}}}}
		}}
		start := time.Now()
		m.Sample(time.Second)
		sample := m.Sample(time.Second)
		if waited := time.Since(start); waited != time.Second || asked.Load() != 1 {
			t.Errorf("two calls took %s, and asked the hung driver %d times", waited, asked.Load())
		}
		failure := fmt.Sprint(sample.Failures)
		if len(sample.Devices) != 1 || !strings.Contains(failure, "hung: its driver gave no answer within 1s") {
			t.Errorf("got %+v", sample)
		}
		close(answer)
		synctest.Wait()
		if sample := m.Sample(time.Second); len(sample.Devices) != 2 || len(sample.Failures) > 0 {
			t.Errorf("after the driver is back: %+v", sample)
		}
	})
}

func TestAProcessOnSeveralPartitionsIsOneUser(t *testing.T) {
	process := func(pid int, bytes uint64) devices.Process { return devices.Process{PID: pid, MemoryBytes: &bytes} }
	reading := devices.Reading{Processes: []devices.Process{process(7, 1), process(8, 2), process(7, 4)}}
	users := lists.Map(usersOf(reading, allocation.Table{}, procs.Table(t.TempDir())), func(u User) string {
		return fmt.Sprint(u.PID, ":", *u.MemoryBytes)
	})
	if got := fmt.Sprint(users); got != "[7:5 8:2]" {
		t.Errorf("got %s", got)
	}
}
