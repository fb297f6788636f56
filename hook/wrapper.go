package hook

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/davit-project/davit/hook/internal/inject"
	"github.com/davit-project/davit/internal/config"
)

const wrapperName = "davit-runtime"

// WrapperMain runs davit-runtime: it edits the config of a container that is being made, and
// becomes the real runtime. It returns an exit status only if that fails.
func WrapperMain(args []string) int {
	call := parseRuntimeArgs(args[1:])
	err := wrap(call, args[1:])
	report(wrapperName, err)
	if log, openErr := os.OpenFile(call.log, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644); openErr == nil {
		defer log.Close()
		writeLogRecord(log, wrapperName, err)
	}
	return 1
}

func wrap(call runtimeCall, args []string) error {
	o := inject.Options{ConfigFile: os.Getenv("DAVIT_CONFIG"), SpecDirs: filepath.SplitList(os.Getenv("DAVIT_SPEC_DIRS"))}
	program, err := findRuntime(config.RuntimeProgram(o.ConfigFile))
	if err != nil {
		return err
	}
	if call.makesContainer {
		if err := editBundle(cmp.Or(call.bundle, "."), o); err != nil {
			return err
		}
	}
	err = syscall.Exec(program, append([]string{program}, args...), os.Environ())
	return fmt.Errorf("cannot run %s: %w", program, err)
}

// runtimeCall is what the wrapper needs to know of runc's or crun's command line.
type runtimeCall struct {
	makesContainer bool
	bundle, log    string
}

func parseRuntimeArgs(args []string) runtimeCall {
	withValue := []string{"root", "log", "log-format", "log-level", "criu", "rootless", "cgroup-manager", "b", "bundle", "console-socket", "pid-file"}
	var call runtimeCall
	command, asksForHelp := "", false
	for i := 0; i < len(args); i++ {
		if !strings.HasPrefix(args[i], "-") {
			if command = cmp.Or(command, args[i]); !slices.Contains([]string{"create", "run", "restore"}, command) {
				return call // what follows may be a command for the container
			}
			continue
		}
		name, value, joined := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		if !joined && slices.Contains(withValue, name) && i+1 < len(args) {
			i++
			value = args[i]
		}
		switch name {
		case "b", "bundle":
			call.bundle = value
		case "log":
			call.log = value
		case "h", "help":
			asksForHelp = true
		}
	}
	call.makesContainer = command != "" && !asksForHelp
	return call
}

// findRuntime never returns this program, which may have been linked under a runtime's name.
func findRuntime(configured string) (string, error) {
	names := []string{"runc", "crun"}
	if configured != "" {
		names = []string{configured}
	}
	self, _ := os.Stat("/proc/self/exe")
	for _, name := range names {
		candidates := []string{name}
		if !filepath.IsAbs(name) {
			// podman starts a runtime with hardly any PATH.
			candidates = nil
			for _, dir := range filepath.SplitList(os.Getenv("PATH") + ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin") {
				candidates = append(candidates, filepath.Join(dir, name))
			}
		}
		for _, candidate := range candidates {
			if info, err := os.Stat(candidate); err == nil && filepath.IsAbs(candidate) && !os.SameFile(info, self) {
				if _, err := exec.LookPath(candidate); err == nil {
					return candidate, nil
				}
			}
		}
	}
	return "", fmt.Errorf("cannot find %s; install it, or name a runtime as program under [runtime] in Davit's config", strings.Join(names, " or "))
}

func editBundle(bundle string, o inject.Options) error {
	config, err := readConfig(bundle)
	if errors.Is(err, os.ErrNotExist) {
		return nil // the runtime says that better
	} else if err != nil {
		return err
	}
	edited, err := editConfig(config, o, "wrapper")
	if err != nil || edited == nil {
		return err
	}
	if err := replaceConfig(bundle, edited); err != nil {
		return fmt.Errorf("cannot write the config in %s: %w", bundle, err)
	}
	return nil
}
