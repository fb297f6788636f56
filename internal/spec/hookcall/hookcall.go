// Package hookcall is how a spec calls the hook: its arguments and the mounts that it expects.
// Specs and containers store these, so every later hook must go on taking them.
package hookcall

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/devices/rules"
)

// Program is the hook's file name.
const Program = "davit-hook"

// TimeoutSeconds bounds one run of the hook.
const TimeoutSeconds = 20

// StageKiB is the size of a kind's tmpfs. It is an odd one, by which the hook knows that tmpfs from a volume.
const StageKiB = 49216

// FirstStageDir is where the first release had a kind's tmpfs. Stored specs and containers
// still mount it there, and users name its "lib" in LD_LIBRARY_PATH.
func FirstStageDir(kind string) string { return "/run/davit/" + rules.Slug(kind) }

// Env is the hook's whole environment. Without one, runc would hand it the image's.
// The hook has work for two threads, and more would only slow its start.
func Env() []string { return []string{"GOMAXPROCS=2"} }

// Hook returns a spec's entry for one run of the hook. The runtime waits longer than the hook,
// so that the hook can say why it gave up.
func Hook(path string, args []string) *specs.Hook {
	return &specs.Hook{HookName: "createContainer", Path: path, Args: args, Env: Env(), Timeout: new(TimeoutSeconds + 10)}
}

// StageOptions are the mount options of a kind's tmpfs.
func StageOptions() []string {
	return []string{"nosuid", "nodev", "exec", "mode=755", "size=" + strconv.Itoa(StageKiB) + "k", "rprivate"}
}

// Call is one run of `davit-hook apply`.
type Call struct {
	Rules rules.Rules
	// Groups limits the files to these purposes. Nil means all.
	Groups []string
	// Merged says that list variables were merged when the config was edited.
	Merged bool
	// AllManifests adds the host's further manifests to those that the rules name.
	AllManifests bool
}

// AllManifestsFlag sets AllManifests when it is added to a call's arguments.
const AllManifestsFlag = "--all-manifests"

// MergedFlag sets Merged when it is added to a call's arguments.
const MergedFlag = "--merged"

// Args returns the arguments that a spec gives the hook, its name first.
func Args(r rules.Rules) ([]string, error) {
	encoded, err := r.Encode()
	return []string{Program, "apply", "--rules", encoded}, err
}

// WithGroups returns a call's arguments with Groups set.
func WithGroups(args, groups []string) []string {
	if groups == nil {
		return args
	}
	return slices.Concat(args, []string{"--groups", strings.Join(groups, ",")})
}

// Is reports whether these arguments are those of a Call.
func Is(args []string) bool { return len(args) > 1 && args[0] == Program && args[1] == "apply" }

// ErrUsage marks arguments that the hook does not take.
var ErrUsage = errors.New("wrong usage")

// Parse reads what Args returned.
func Parse(args []string) (Call, error) {
	var call Call
	flags := flag.NewFlagSet("apply", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	encoded := flags.String("rules", "", "")
	flags.BoolVar(&call.Merged, "merged", false, "")
	flags.BoolVar(&call.AllManifests, "all-manifests", false, "")
	flags.Func("groups", "", func(list string) error {
		call.Groups = strings.Split(list, ",")
		return nil
	})
	if len(args) < 2 || flags.Parse(args[2:]) != nil || flags.NArg() > 0 || *encoded == "" {
		return call, fmt.Errorf("%w: apply takes the arguments that `davit generate` writes into a spec", ErrUsage)
	}
	var err error
	call.Rules, err = rules.Decode(*encoded)
	return call, err
}
