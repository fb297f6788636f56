package node

import (
	"errors"
	"log/slog"
	"os"
	"sync"

	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
)

// Events takes what the driver does. The default logger is quieter, because back ends use it at every probe.
var Events = slog.New(slog.NewTextHandler(os.Stderr, nil))

// Problems logs each problem when it begins, changes and ends, and not at every probe.
type Problems struct {
	// last has the text that was logged for each subject.
	last sync.Map
}

// Log takes nil for a subject that has no problem.
func (p *Problems) Log(subject string, problem error) {
	if problem == nil {
		if _, had := p.last.LoadAndDelete(subject); had {
			Events.Info("no longer a problem", "subject", subject)
		}
		return
	}
	if last, _ := p.last.Swap(subject, problem.Error()); last != problem.Error() {
		slog.Warn("problem", "subject", subject, "reason", problem)
	}
}

// Forget drops a subject that is gone.
func (p *Problems) Forget(subject string) { p.last.Delete(subject) }

// LogWithheld says why each device that is not on offer is not.
func (p *Problems) LogWithheld(all []offer.Device) {
	for _, d := range all {
		var reason error
		if d.Withheld != "" {
			reason = errors.New("not offered: " + d.Withheld)
		}
		p.Log(d.Device.QualifiedName(), reason)
	}
}
