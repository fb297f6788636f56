package hook

import (
	"cmp"
	"io"
	"os"
	"strings"

	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/hook/internal/plan"
	"github.com/davit-project/davit/internal/sys/files"
)

// precreate is podman's precreate hook: the OCI config comes in, and goes out edited.
func precreate(args []string, stdin io.Reader, stdout io.Writer) error {
	o, err := plan.ParseFlags(args)
	if err != nil {
		return err
	}
	o.Engine = os.Getppid()
	config, err := files.ReadAll(stdin, "the container's config", oci.MaxBytes)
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
func editConfig(config []byte, o plan.Options, mode string) ([]byte, error) {
	container, err := oci.Parse(config)
	if err != nil {
		return nil, err
	}
	o.EditsConfig = true
	o.ContainerID = cmp.Or(o.ContainerID, container.PodmanID())
	if without, err := plan.TakeBackParents(config, container, o); err != nil {
		return nil, err
	} else if without != nil {
		return editConfig(without, o, mode)
	}
	planned, err := plan.Make(container, o)
	if err != nil {
		return nil, err
	}
	oci.LogInjection(planned.LogFile, "mode=%s root=%q devices=%s",
		mode, container.Root.Path, strings.Join(planned.Devices, ","))
	return oci.Edit(config, container, &planned.Edits)
}
