package files

import (
	"context"
	"os"
)

// LockUntil is Lock, but stops waiting when ctx ends.
func LockUntil(ctx context.Context, path string) (*os.File, error) {
	type outcome struct {
		file *os.File
		err  error
	}
	// flock has no timeout, so the wait goes on in the background, and gives the lock back at once.
	taken := make(chan outcome)
	go func() {
		file, err := Lock(path)
		select {
		case taken <- outcome{file, err}:
		case <-ctx.Done():
			file.Close()
		}
	}()
	select {
	case o := <-taken:
		return o.file, o.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
