package hook

import (
	"flag"
	"fmt"
	"io"
	"strings"

	"github.com/davit-project/davit/hook/internal/inject"
	"github.com/davit-project/davit/internal/hookcall"
	"github.com/davit-project/davit/internal/textfile"
)

// requestOptions reads the flags of the modes that take requests.
func requestOptions(args []string) (inject.Options, error) {
	var o inject.Options
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&o.ConfigFile, "config", "", "")
	flags.Func("spec-dir", "", func(dir string) error {
		o.SpecDirs = append(o.SpecDirs, dir)
		return nil
	})
	if flags.Parse(args) != nil || flags.NArg() > 0 {
		return o, fmt.Errorf("%w: this mode takes only --config FILE and --spec-dir DIR", hookcall.ErrUsage)
	}
	return o, nil
}

// runPrecreate is podman's precreate hook: the OCI config comes in, and goes out edited.
func runPrecreate(args []string, stdin io.Reader, stdout io.Writer) error {
	o, err := requestOptions(args)
	if err != nil {
		return err
	}
	config, err := textfile.ReadAll(stdin, "the container's config", maxConfigBytes)
	if err != nil {
		return err
	}
	edited, err := editConfig(config, o, "precreate")
	if err != nil {
		return err
	}
	if edited == nil {
		edited = config
	}
	_, err = stdout.Write(edited)
	return err
}

// editConfig returns nil for a config that needs no change.
func editConfig(config []byte, o inject.Options, mode string) ([]byte, error) {
	container, err := inject.Parse(config)
	if err != nil {
		return nil, err
	}
	o.EditsConfig = true
	edits, err := inject.Plan(container, o)
	if err != nil {
		return nil, err
	}
	logInjection(edits.LogFile, "mode=%s root=%q devices=%s", mode, container.Root.Path, strings.Join(edits.Devices, ","))
	return inject.Edit(config, container, edits)
}
