package probe

import (
	"encoding/json"
	"log/slog"
	"os"
	"runtime"
	"syscall"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/dl"
	"github.com/davit-project/davit/internal/sys/programs"
)

// ServeIfChild turns the process into a back end and never returns, if a Prober started it.
func ServeIfChild() {
	if len(os.Args) < 2 || os.Args[1] != programs.BackendFlag {
		return
	}
	// Vendor libraries keep state for each thread, and start helpers that must not hold our socket.
	runtime.LockOSThread()
	syscall.CloseOnExec(socketFD)
	// Libraries log from threads of their own. Each message is one Write, and those of an os.File take turns.
	socket := os.NewFile(socketFD, "parent")
	slog.SetDefault(slog.New(slog.NewJSONHandler(socket, &slog.HandlerOptions{Level: slog.LevelDebug})))
	// This fails only once the parent is gone, and readRequests ends the process then.
	send := func(message reply) { _ = json.NewEncoder(socket).Encode(message) }
	dl.OnLoad = func(library string) { send(reply{Library: library}) }

	in := json.NewDecoder(socket)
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
		send(answer)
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
