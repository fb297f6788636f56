package wrapper

import (
	"io"
	"os"
	"strings"

	"github.com/davit-project/davit/hook/internal/ociconfig"
	"github.com/davit-project/davit/hook/internal/report"
	"github.com/davit-project/davit/internal/sys/files"
)

// Precreate is podman's precreate hook: the OCI config comes in, and goes out edited.
func Precreate(args []string, stdin io.Reader, stdout io.Writer) error {
	o, err := ociconfig.ParseFlags(args)
	if err != nil {
		return err
	}
	o.Creator = os.Getppid()
	config, err := files.ReadAll(stdin, "the container's config", ociconfig.MaxBytes)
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
func editConfig(config []byte, o ociconfig.Options, mode string) ([]byte, error) {
	container, err := ociconfig.Parse(config)
	if err != nil {
		return nil, err
	}
	o.EditsConfig = true
	edits, err := ociconfig.Plan(container, o)
	if err != nil {
		return nil, err
	}
	report.Injection(edits.LogFile, "mode=%s root=%q devices=%s",
		mode, container.Root.Path, strings.Join(edits.Devices, ","))
	return ociconfig.Edit(config, container, edits)
}
