// Package wrapper holds the two modes that edit an OCI config before the runtime reads it: davit-runtime and precreate.
package wrapper

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/davit-project/davit/hook/internal/ociconfig"
	"github.com/davit-project/davit/hook/internal/report"
	"github.com/davit-project/davit/hook/internal/runtimeargs"
	"github.com/davit-project/davit/internal/config"
)

const wrapperName = "davit-runtime"

// Main runs davit-runtime: it edits the config of a container that is being made, and
// becomes the real runtime. It returns an exit status only if that fails.
func Main(args []string) int {
	call := runtimeargs.Parse(args[1:])
	err := wrap(call, args[1:])
	report.Error(wrapperName, err)
	if log, openErr := os.OpenFile(call.Log, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644); openErr == nil {
		defer log.Close()
		report.ToRuntimeLog(log, wrapperName, err)
	}
	return 1
}

func wrap(call runtimeargs.Call, args []string) error {
	o := ociconfig.Options{ConfigFile: os.Getenv("DAVIT_CONFIG"), SpecDirs: filepath.SplitList(os.Getenv("DAVIT_SPEC_DIRS"))}
	program, err := findRuntime(config.RuntimeProgram(o.ConfigFile))
	if err != nil {
		return err
	}
	if call.MakesContainer {
		if err := editBundle(cmp.Or(call.Bundle, "."), o); err != nil {
			return err
		}
	}
	err = syscall.Exec(program, append([]string{program}, args...), os.Environ())
	return fmt.Errorf("cannot run %s: %w", program, err)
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

func editBundle(bundle string, o ociconfig.Options) error {
	config, err := ociconfig.ReadConfig(bundle)
	if errors.Is(err, os.ErrNotExist) {
		return nil // the runtime says that better
	} else if err != nil {
		return err
	}
	edited, err := editConfig(config, o, "wrapper")
	if err != nil || edited == nil {
		return err
	}
	if err := ociconfig.ReplaceConfig(bundle, edited); err != nil {
		return fmt.Errorf("cannot write the config in %s: %w", bundle, err)
	}
	return nil
}
