package hook

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/hook/internal/plan"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/sys/programs"
)

// WrapperMain runs davit-runtime: it edits the config of a container that is being made, and
// becomes the real runtime. It returns an exit status only if that fails.
func WrapperMain(args []string) int {
	call := oci.ParseCommand(args[1:])
	err := wrap(call, args[1:])
	oci.ReportError(programs.Wrapper, err)
	if log, openErr := os.OpenFile(call.Log, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644); openErr == nil {
		defer log.Close()
		oci.WriteRuntimeLog(log, programs.Wrapper, err)
	}
	return 1
}

func wrap(call oci.Command, args []string) error {
	o := plan.Options{ConfigFile: os.Getenv("DAVIT_CONFIG"), ContainerID: call.ID}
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

func editBundle(bundle string, o plan.Options) error {
	config, err := oci.ReadConfig(bundle)
	if errors.Is(err, os.ErrNotExist) {
		return nil // the runtime says that better
	} else if err != nil {
		return err
	}
	edited, err := editConfig(config, o, "wrapper")
	if err != nil || edited == nil {
		return err
	}
	if err := oci.ReplaceConfig(bundle, edited); err != nil {
		return fmt.Errorf("cannot write the config in %s: %w", bundle, err)
	}
	return nil
}
