package nvidiactk

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/davit-project/davit/cmd/davit/internal/engines"
)

// configure lists Davit's wrapper as the runtime nvidia, through `davit configure`.
func (c Command) configure(args []string) error {
	flags := c.newFlags("drop-in-config", "config-source", "executable-path",
		"nvidia-runtime-hook-path", "oci-hook-path")
	runtime := flags.String("runtime", "docker", "")
	file := flags.String("config", "", "")
	name := flags.String("nvidia-runtime-name", "nvidia", "")
	dryRun := flags.Bool("dry-run", false, "")
	var asDefault, enableCDI bool
	for _, alias := range []string{"set-as-default", "nvidia-set-as-default"} {
		flags.BoolVar(&asDefault, alias, false, "")
	}
	for _, alias := range []string{"cdi.enabled", "cdi.enable", "enable-cdi"} {
		flags.BoolVar(&enableCDI, alias, false, "")
	}
	for _, alias := range []string{"runtime-path", "nvidia-runtime-path"} {
		onlyWith(flags, alias, "the runtime is always davit-runtime",
			"nvidia-container-runtime", "/usr/bin/nvidia-container-runtime")
	}
	onlyWith(flags, "config-mode", "use `davit configure podman --wrapper`, or the hooks in /usr/share/davit/hooks.d",
		"", "config", "config-file")
	if err := parse(flags, args); err != nil {
		return err
	}
	engine := engines.Engine(*runtime)
	if engine == engines.Podman {
		return errors.New("podman needs no runtime; see `davit configure podman`")
	} else if !slices.Contains(engines.All(), engine) {
		return fmt.Errorf("--runtime takes docker, containerd or crio, not %q", engine)
	}
	configure := []string{"configure", *runtime}
	if *file != "" && filepath.Clean(*file) != engine.DefaultFile() {
		configure = append(configure, "--config-file="+*file)
	}
	if *dryRun {
		configure = append(configure, "--dry-run")
	}
	if enableCDI {
		if err := c.davit(c.Stdout, configure...); err != nil {
			return err
		}
	}
	if asDefault {
		configure = append(configure, "--wrapper")
	}
	return c.davit(c.Stdout, append(configure, "--add-runtime="+*name)...)
}
