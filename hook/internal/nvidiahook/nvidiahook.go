// Package nvidiahook is davit-hook under the name nvidia-cdi-hook. Specs that NVIDIA's device plugin
// writes call that, and this package serves them with the code that serves Davit's own.
package nvidiahook

import (
	"flag"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/davit-project/davit/hook/internal/memlimit"
	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/hook/internal/plan"
	"github.com/davit-project/davit/hook/internal/rootfs"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/text"
)

type container struct {
	rootfs.Container
	start plan.Start
}

// A hook gets its flags, and the container.
type hook func(args []string, c container) error

var hooks = map[string]hook{
	"create-symlinks":          createSymlinks,
	"chmod":                    chmod,
	"apply-cuda-memory-limits": limitMemory,
	// Davit's rules for the driver cover all of these, so whichever runs first does the work.
	"update-ldcache":                   giveDriver,
	"enable-cuda-compat":               giveDriver,
	"disable-device-node-modification": giveDriver,
	"update-application-profile":       giveDriver,
}

// Run runs the hook that the first argument names.
func Run(args []string, stdin io.Reader) error {
	if len(args) == 0 || strings.HasPrefix(args[0], "-") {
		return fmt.Errorf("%w: a CDI spec calls this program with a hook's name; see nvidia-ctk(1)", hookcall.ErrUsage)
	}
	run := hooks[args[0]]
	if run == nil {
		// Those who write the specs count on this: the toolkit too only warns of a hook that is newer than it.
		fmt.Fprintf(os.Stderr, "%s: skipping the unknown hook %s\n", hookcall.NVIDIAProgram, text.Line(args[0]))
		return nil
	}
	state, err := oci.ReadState(stdin)
	if err != nil {
		return err
	}
	if state.PID == os.Getppid() {
		state.PID = 0
	}
	c := container{rootfs.Container{ID: state.ID}, plan.Start{State: state}}
	if c.Config, err = state.Config(); err != nil {
		return err
	}
	c.start.Config = c.Config
	if c.Root, err = rootfs.OpenRoot(state.RootPath(c.Config.Root.Path)); err != nil {
		return fmt.Errorf("cannot find the container's root: %w", err)
	}
	defer c.Root.Close()
	return run(args[1:], c)
}

// parse calls take with each value of a repeated flag.
func parse(flags *flag.FlagSet, args []string, repeated string, take func(string) error) error {
	var values []string
	flags.SetOutput(io.Discard)
	flags.Func(repeated, "", func(value string) error {
		values = append(values, value)
		return nil
	})
	if err := flags.Parse(args); err != nil {
		return fmt.Errorf("%w: %w", hookcall.ErrUsage, err)
	}
	for _, value := range values {
		if err := take(value); err != nil {
			return err
		}
	}
	return nil
}

func createSymlinks(args []string, c container) error {
	return parse(new(flag.FlagSet), args, "link", func(pair string) error {
		target, link, _ := strings.Cut(pair, "::")
		if target == "" || link == "" {
			return fmt.Errorf("%w: --link takes TARGET::LINK, not %q", hookcall.ErrUsage, pair)
		}
		return c.Symlink(target, link)
	})
}

func chmod(args []string, c container) error {
	flags := new(flag.FlagSet)
	octal := flags.String("mode", "", "")
	return parse(flags, args, "path", func(dir string) error {
		const permissionBits = 9
		mode, err := strconv.ParseUint(*octal, 8, permissionBits)
		if err != nil {
			return fmt.Errorf("%w: --mode takes permissions such as 755, not %q", hookcall.ErrUsage, *octal)
		}
		return c.ChmodDir(dir, uint32(mode))
	})
}

// limitMemory needs no spec of Davit's for a container that asks for no limit, which the toolkit's hook passes too.
// It goes by the container's nodes, which open the same GPUs that its flags name.
func limitMemory(_ []string, c container) error {
	call, err := plan.OwnCall(hookcall.NVIDIAKind)
	if err != nil && !plan.AsksForLimit(c.Config, hookcall.NVIDIAKind) {
		return nil
	} else if err != nil {
		return err
	}
	return memlimit.Enforce(c.start, call.Rules)
}

func giveDriver(_ []string, c container) error {
	call, err := plan.OwnCall(hookcall.NVIDIAKind)
	if err != nil || c.HasStage(call.Rules.Kind) {
		return err
	}
	enter := hookcall.Enter{Root: call.Rules.SysRoot, Devices: c.devicesAmong(call.Offers)}
	if err := c.start.Enter(hookcall.Call{Enter: &enter}); err != nil {
		return err
	}
	if err := c.Edits(&oci.Edits{Drivers: []oci.Driver{{Apply: call}}}, false); err != nil {
		return err
	}
	return memlimit.Enforce(c.start, call.Rules)
}

// devicesAmong goes by nodes alone, because another tool's spec sets no markers.
func (c container) devicesAmong(offers []hookcall.Offer) []allocation.Device {
	// A privileged container has every node, which says nothing of what it was given.
	if c.Config.Paths()["/dev/mem"] {
		return nil
	}
	given := c.start.WithNodes(lists.Filter(offers, func(offer hookcall.Offer) bool { return len(offer.Nodes) > 0 }))
	return lists.Map(given, func(offer hookcall.Offer) allocation.Device { return offer.Device })
}
