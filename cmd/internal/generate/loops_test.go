package generate

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/davit-project/davit/internal/text/devicename"
)

func TestLoops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var loops Loops
		var mutex sync.Mutex
		var ended []string
		run := func(name string, takes time.Duration, kind devicename.Kind) <-chan struct{} {
			defer synctest.Wait()
			return loops.Run([]devicename.Kind{kind, kind}, func(devicename.Kind) {
				time.Sleep(takes)
				mutex.Lock()
				defer mutex.Unlock()
				ended = append(ended, name)
			})
		}
		run("hung", time.Hour, "a.com/gpu")
		replaced := run("replaced", 0, "a.com/gpu")
		run("latest", time.Second, "a.com/gpu")
		<-run("other kind", time.Second, "b.com/gpu")
		<-replaced
		<-run("after a rest", 0, "b.com/gpu")
		if want := []string{"other kind", "hung", "latest", "after a rest"}; !slices.Equal(ended, want) {
			t.Errorf("got %q, want %q", ended, want)
		}
	})
}
