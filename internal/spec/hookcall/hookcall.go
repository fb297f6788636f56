// Package hookcall is how a spec calls the hook: its arguments and the mounts that it expects.
// Specs and containers store these, so every later hook must go on taking them.
package hookcall

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/text"
)

// Program is the hook's file name.
const Program = "davit-hook"

// TimeoutSeconds bounds one run of the hook.
const TimeoutSeconds = 20

// StageKiB is the size of a kind's tmpfs. It is an odd one, by which the hook knows that tmpfs from a volume.
const StageKiB = 49216

// FirstStageDir is where the first release had a kind's tmpfs. Stored specs and containers still mount it there.
func FirstStageDir(kind string) string { return "/run/davit/" + rules.Slug(kind) }

// Env is the hook's whole environment. Without one, runc would hand it the image's.
// The hook works on two threads, and Go would otherwise prepare for as many as the host has processors.
func Env() []string { return []string{"GOMAXPROCS=2"} }

// Hook returns a spec's entry for one run of the hook. It runs in the runtime's namespaces, where it can read the
// container's config and the host's /proc, whatever namespaces the container has. The runtime waits longer than
// the hook, so that the hook can say why it gave up.
func Hook(path string, args []string) *specs.Hook {
	return &specs.Hook{HookName: "createRuntime", Path: path, Args: args, Env: Env(), Timeout: new(TimeoutSeconds + 10)}
}

// StageOptions are the mount options of a kind's tmpfs.
func StageOptions() []string {
	return []string{"nosuid", "nodev", "exec", "mode=755", "size=" + strconv.Itoa(StageKiB) + "k", "rprivate"}
}

// ErrUsage marks arguments that the hook does not take.
var ErrUsage = errors.New("wrong usage")

var errArguments = fmt.Errorf("%w: this mode takes the arguments that `davit generate` writes into a spec", ErrUsage)

func newFlags() *flag.FlagSet {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	return flags
}

// Call is what one hook of a spec or a container asks of Davit. At most one field is set,
// and none for a hook that runs another program.
type Call struct {
	Apply *Apply
	Enter *Enter
	// Refusal is the reason with which a stored spec's hook stops every start.
	Refusal string
	// Release is the token of the partition that the hook gives back once the container has ended.
	Release string
}

// Decode reads a hook's arguments. The Call says what sort it is even beside an error.
func Decode(args []string) (call Call, err error) {
	switch {
	case len(args) < 2:
	case args[0] == Davit && slices.Contains(args, releaseCommand):
		call.Release = args[len(args)-1]
	case args[0] != Program:
	case args[1] == "start" || args[1] == "apply":
		call.Apply, err = decodeApply(args[2:], args[1] == "apply")
	case args[1] == "enter" || args[1] == "hold":
		call.Enter, err = decodeEnter(args[2:], args[1] == "hold")
	case args[1] == "refuse":
		call.Refusal = cmp.Or(strings.Join(args[2:], " "), "the spec refuses this device")
	}
	return call, err
}

// ApplyIn returns the first Apply among a spec's hooks, or nil.
func ApplyIn(hooks []*specs.Hook) (*Apply, error) {
	for _, hook := range hooks {
		if call, err := Decode(hook.Args); call.Apply != nil {
			return call.Apply, err
		}
	}
	return nil, nil
}

// refusalPrefix starts a path that can never exist.
const refusalPrefix = "/dev/null/ "

// AppearsIn reports whether a spec's text has the hook, a marker or a refusal, as only Davit writes them.
func AppearsIn(spec []byte) bool {
	return slices.ContainsFunc([]string{Program, markerPrefix, refusalPrefix}, func(sign string) bool { return bytes.Contains(spec, []byte(sign)) })
}

// Refusal returns edits that stop the start with a reason: the engine fails to find a node, and shows its path.
// That needs no hook, whose message some runtimes lose.
func Refusal(reason string) specs.ContainerEdits {
	return specs.ContainerEdits{DeviceNodes: []*specs.DeviceNode{{Path: fmt.Sprintf("%s%.2000s", refusalPrefix, text.Line(reason))}}}
}

// RefusalIn returns the reason with which a device's edits stop every start, or "".
func RefusalIn(edits specs.ContainerEdits) string {
	for _, node := range edits.DeviceNodes {
		if reason, refuses := strings.CutPrefix(node.Path, refusalPrefix); refuses {
			return reason
		}
	}
	for _, hook := range edits.Hooks {
		if len(hook.Args) > 2 && hook.Args[0] == Program && hook.Args[1] == "refuse" {
			return strings.Join(hook.Args[2:], " ")
		}
	}
	return ""
}
