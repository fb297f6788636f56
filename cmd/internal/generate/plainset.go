package generate

import (
	"fmt"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/spec/specdir"
)

// withPlainSet updates a directory, and then that of the second, plain set of specs if the config has one.
// A kind that fails in the first directory is not reported twice.
func withPlainSet(dir Dir, o Options, work func(*update) error) (Result, error) {
	result, err := dir.update(o, work)
	plainDir := Dir(o.Config.PlainDir)
	// A recording is of another host, whose files must not replace this one's.
	if err != nil || plainDir == "" || o.Recorded {
		return result, err
	}
	if plainDir.is(string(dir)) || slices.ContainsFunc(specdir.Default(), plainDir.is) {
		return result, fmt.Errorf("plain_dir is %s, where other specs are kept; give it a directory of its own", plainDir)
	}
	o.Flags = o.Flags.With(config.Specs{Plain: new(true)})
	o.isPlainSet = true
	second, err := plainDir.update(o, work)
	result.Steps = append(result.Steps, second.Steps...)
	for _, failure := range second.Failures {
		if !slices.ContainsFunc(result.Failures, func(f devices.Failure) bool { return f.Kind == failure.Kind }) {
			failure.Message = "its plain spec in " + string(plainDir) + " is not renewed: " + failure.Message
			result.Failures = append(result.Failures, failure)
		}
	}
	return result, err
}
