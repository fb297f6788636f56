package nvidiacli

import (
	"fmt"
	"io"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/hook/internal/plan"
	"github.com/davit-project/davit/internal/driver/kept"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/text"
)

// list prints the host's paths of what configure would give. Without a flag it prints all.
func list(args []string, stdout io.Writer) error {
	if len(args) == 0 {
		args = strings.Fields("--device=all --binaries --libraries --compat32 --firmwares --ipcs")
	}
	flags := newFlags("", "no-persistenced no-fabricmanager")
	var q request
	q.addFlags(flags)
	var programs, libraries, with32Bit, firmware, sockets bool
	flags.switches(&programs, "binaries b")
	flags.switches(&libraries, "libraries l")
	flags.switches(&with32Bit, "compat32")
	flags.switches(&firmware, "firmwares f")
	flags.switches(&sockets, "ipcs i")
	if _, err := flags.parse(args, 0); err != nil {
		return err
	}
	paths, err := q.nodes()
	if err != nil {
		return inStage("device", err)
	}
	call, err := plan.OwnCall(hookcall.NVIDIAKind)
	if err != nil {
		return inStage("initialization", err)
	}
	driver, err := kept.Resolve(call.Rules, resolve.Options{With32Bit: with32Bit})
	if err != nil {
		return inStage("detection", err)
	}
	defer driver.Close()
	add := func(isWanted bool, file resolve.File) {
		if isWanted {
			paths = append(paths, path.Join(kept.RootOf(file, call.Rules), file.Source))
		}
	}
	for _, program := range driver.Programs {
		add(programs, program)
	}
	for _, library := range driver.Libraries {
		add(libraries, library.File)
	}
	for _, file := range driver.Files {
		add(firmware && strings.HasPrefix(file.Destination, "/lib/firmware/"), file)
		add(sockets && (file.Type == unix.S_IFSOCK || file.IsDir() && file.Writable), file)
	}
	for _, path := range paths {
		fmt.Fprintln(stdout, text.Line(path))
	}
	return nil
}

// nodes returns the host's paths of the nodes that the request brings.
func (q *request) nodes() (paths []string, _ error) {
	if len(q.devices)+len(q.channels) == 0 {
		return nil, nil
	}
	config, err := q.container()
	if err != nil {
		return nil, err
	}
	planned, err := plan.Make(config, plan.Options{})
	if err != nil {
		return nil, err
	}
	for _, node := range planned.Nodes {
		paths = append(paths, node.HostPath)
	}
	return paths, nil
}
