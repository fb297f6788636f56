package apply

import "sync"

// JoinedMounts says that only the calling thread is in the container's mount namespace.
var JoinedMounts bool

// meanwhile starts work on another thread where that sees the same mounts, and else does it at once.
func meanwhile[T any](work func() (T, error)) (wait func() (T, error)) {
	wait = sync.OnceValues(work)
	if JoinedMounts {
		_, _ = wait() // the outcome is kept for the caller
	} else {
		go func() { _, _ = wait() }()
	}
	return wait
}
