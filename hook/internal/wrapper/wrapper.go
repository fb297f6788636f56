// Package wrapper holds the two modes that edit an OCI config before the runtime reads it: davit-runtime and precreate.
package wrapper

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/davit-project/davit/hook/internal/ociconfig"
	"github.com/davit-project/davit/hook/internal/report"
	"github.com/davit-project/davit/hook/internal/runtimeargs"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/sys/programs"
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
	o := ociconfig.Options{ConfigFile: os.Getenv("DAVIT_CONFIG")}
	o.SpecDirs = filepath.SplitList(os.Getenv("DAVIT_SPEC_DIRS"))
	configured, err := config.RuntimeProgram(o.ConfigFile)
	if err != nil {
		return err
	}
	program, err := programs.Runtime(configured)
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
