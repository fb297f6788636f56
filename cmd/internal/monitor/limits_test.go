package monitor

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/sys/procs"
)

func TestAPreloadedLimiterHasItsLimitInTheProcesses(t *testing.T) {
	proc := t.TempDir()
	var users []User
	for pid, p := range []struct{ container, env string }{
		{"a", "OTHER=1"}, {"a", "MEM=8"}, {"a", "MEM=9"}, {"b", "MEM=much"}, {"", "MEM=8"},
	} {
		dir := fmt.Sprint(proc, "/", pid)
		if err := errors.Join(os.Mkdir(dir, 0o755), os.WriteFile(dir+"/environ", []byte(p.env+"\x00"), 0o644)); err != nil {
			t.Fatal(err)
		}
		users = append(users, User{Process: devices.Process{PID: pid, MemoryBytes: new(uint64(5))}, Container: p.container})
	}
	got, _ := json.Marshal(preloadedLimits(&rules.Limiter{MemoryEnv: "MEM", MemoryUnit: 10}, users, procs.Table(proc)))
	if want := `[{"container":"a","memoryBytes":80,"memoryUsedBytes":15}]`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
