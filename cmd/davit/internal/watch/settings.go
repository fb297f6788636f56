package watch

import (
	"errors"
	"io/fs"
	"log/slog"

	"github.com/davit-project/davit/cmd/internal/generate"
	"github.com/davit-project/davit/devices/probe"
	"github.com/davit-project/davit/internal/config"
)

// settings are what the workers go by.
type settings struct {
	config *config.Config
	// isStandIn is set while the service has not seen a good config since it started.
	isStandIn bool
	// refusal is set if there is no good config at all. The broken one may hide any device, so no kind has a spec.
	refusal string
	// state changes with whatever concerns every kind.
	state string
}

// loadSettings reads the config. While that has a mistake, the settings from before stay in force.
// At the start there are none, and the last good config comes from disk.
func (s *service) loadSettings(before *settings, state string) *settings {
	c, err := config.LoadAndKeep(s.Probe.ConfigFile, probe.BuiltIn())
	if err == nil {
		generate.WarnOfOverridden(c)
		s.status.setConfigProblem("")
		return &settings{config: c, state: state}
	}
	if before == nil {
		before = s.standIn()
	}
	outcome := "the last good config stays in force"
	if before.refusal != "" {
		outcome = "no device is offered"
	}
	problem := "the config is broken, so " + outcome + ": " + err.Error()
	slog.Warn(problem)
	s.status.setConfigProblem(problem)
	next := *before
	next.state = state
	return &next
}

func (s *service) standIn() *settings {
	c, err := config.LastGood(s.Probe.ConfigFile)
	if err == nil {
		err = c.CheckKinds(probe.BuiltIn()) // another release may have kept it
	}
	if err == nil {
		return &settings{config: c, isStandIn: true}
	}
	if !errors.Is(err, fs.ErrNotExist) {
		slog.Warn("cannot use the last good config: " + err.Error())
	}
	return &settings{config: &config.Config{}, isStandIn: true, refusal: "the config is broken; see `systemctl status davit`"}
}
