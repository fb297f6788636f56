package nvidiacli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	ocispec "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/hook/internal/plan"
	"github.com/davit-project/davit/hook/internal/prestart"
	"github.com/davit-project/davit/hook/internal/rootfs"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/sys/procs"
)

// configure gives a container that has yet to change its root some GPUs, and the whole driver.
func configure(args []string, _ io.Writer) error {
	flags := newFlags("ldconfig l cuda-compat-mode",
		"utility u graphics g display D ngx n compat32 no-persistenced no-fabricmanager no-gsp-firmware no-cntlibs")
	var q request
	q.addFlags(flags)
	flags.values(&q.requirements, "require r")
	var pid int
	flags.IntVar(&pid, "pid", 0, "")
	flags.IntVar(&pid, "p", 0, "")
	var computes, noCgroups, noNodes bool
	flags.switches(&computes, "compute c video v")
	flags.switches(&noCgroups, "no-cgroups")
	flags.switches(&noNodes, "no-devbind")
	operands, err := flags.parse(args, 1)
	if err != nil {
		return err
	}
	root := path.Clean(operands[0])
	if !path.IsAbs(root) || pid < 0 {
		return inStage("input", errors.New("the root must be an absolute path, and --pid a process's ID"))
	}
	if computes {
		q.purposes = []string{"compute"}
	}

	config, err := q.container()
	if err != nil {
		return inStage("detection", err)
	}
	config.Root.Path = root
	state := describe(config, cmp.Or(pid, firstProcess()))
	planned, err := plan.Make(config, plan.Options{ContainerID: state.ID})
	if err != nil {
		return inStage("device", err)
	}
	edits := &planned.Edits
	if err := prestart.Admit(plan.Start{State: state, Config: config, Added: *edits}); err != nil {
		return inStage("device", err)
	}
	if !noCgroups {
		if err := prestart.ChangeCgroup(state, config, edits.Nodes, nil); err != nil {
			return inStage("container", err)
		}
	}
	container, err := rootfs.JoinUnlessInside(state, config)
	if err != nil {
		return inStage("container", err)
	}
	if noNodes {
		edits.Nodes = nil
	}
	if err := container.Edits(edits, true); err != nil {
		return inStage("mount", err)
	}
	oci.LogInjection(planned.LogFile, "mode=%s root=%q devices=%s", Program, root, strings.Join(planned.Devices, ","))
	return nil
}

// firstProcess is the oldest ancestor in this mount namespace. The parent itself is often a helper that ends at once.
func firstProcess() int {
	table := procs.Host
	own := table.Path(table.Self(), "ns/mnt")
	pid := table.Parent(table.Self())
	for files.Same(own, table.Path(pid, "ns/mnt")) && files.Same(own, table.Path(table.Parent(pid), "ns/mnt")) {
		pid = table.Parent(pid)
	}
	return pid
}

// describe completes the config from what /proc says of the container's process, and returns its state.
func describe(config *oci.Container, pid int) oci.State {
	if theirs := procs.Host.Path(pid, "ns/user"); !files.Same(theirs, "/proc/self/ns/user") {
		config.Linux.Namespaces = []ocispec.LinuxNamespace{{Type: ocispec.UserNamespace}}
	}
	// Other engines keep a root at NAME or at NAME/rootfs.
	config.Name = fmt.Sprintf("%.128s", cmp.Or(os.Getenv("LXC_NAME"), path.Base(strings.TrimSuffix(config.Root.Path, "/rootfs"))))
	return oci.State{ID: cmp.Or(procs.Host.Container(pid), fmt.Sprint("pid-", pid)), PID: pid}
}
