package probe

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"runtime"
	"sync"
	"syscall"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
)

// ServeIfChild turns the process into a back end and never returns, if a Prober started it.
func ServeIfChild() {
	if len(os.Args) < 2 || os.Args[1] != childArgument {
		return
	}
	// Vendor libraries keep state for each thread, and start helpers that must not hold our pipes.
	runtime.LockOSThread()
	syscall.CloseOnExec(requestFD)
	syscall.CloseOnExec(replyFD)
	out := &replier{encoder: json.NewEncoder(os.NewFile(replyFD, "replies"))}
	slog.SetDefault(slog.New(out))
	dl.OnLoad = func(library string) { out.send(reply{Library: library}) }

	in := json.NewDecoder(os.NewFile(requestFD, "requests"))
	var s source
	if in.Decode(&s) != nil {
		os.Exit(1)
	}
	backend := s.backend()
	for r := range readRequests(in) {
		output, err := handlers[r.Operation](backend, r.Input)
		answer := reply{Done: true, Output: output}
		if err != nil {
			answer.Error = new(remoteError(devices.FailureOf(s.Kind, err)))
		}
		out.send(answer)
	}
}

// readRequests ends the process when the parent is gone, even while a library hangs.
func readRequests(in *json.Decoder) <-chan request {
	requests := make(chan request)
	go func() {
		for {
			var r request
			if in.Decode(&r) != nil {
				_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
				return
			}
			requests <- r
		}
	}()
	return requests
}

// replier also is the child's log, which libraries may call from threads of their own.
type replier struct {
	mutex   sync.Mutex
	encoder *json.Encoder
}

func (r *replier) send(message reply) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	_ = r.encoder.Encode(message) // fails only once the parent is gone, and readRequests ends the process then
}

func (r *replier) Handle(_ context.Context, record slog.Record) error {
	message := record.Message
	record.Attrs(func(attr slog.Attr) bool {
		message += " " + attr.String()
		return true
	})
	r.send(reply{Log: &logRecord{record.Level, message}})
	return nil
}

func (*replier) Enabled(context.Context, slog.Level) bool { return true }
func (r *replier) WithAttrs([]slog.Attr) slog.Handler     { return r }
func (r *replier) WithGroup(string) slog.Handler          { return r }
