package main

// The rig adds this file to each program that it builds. See panics.go.

import (
	"os"
	"runtime/debug"
)

// crashLog is set by the linker.
var crashLog string

func init() {
	// A program that runs in a container of its own cannot reach the file.
	if file, err := os.OpenFile(crashLog, os.O_WRONLY|os.O_APPEND, 0); err == nil {
		_ = debug.SetCrashOutput(file, debug.CrashOptions{})
		file.Close()
	}
}
