package hook

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/hook/internal/devcgroup"
	"github.com/davit-project/davit/hook/internal/inject"
	"github.com/davit-project/davit/hook/internal/mount"
	"github.com/davit-project/davit/internal/envlist"
	"github.com/davit-project/davit/internal/hookcall"
	"github.com/davit-project/davit/internal/request"
	"github.com/davit-project/davit/internal/rootfs"
	"github.com/davit-project/davit/internal/text"
)

const otherModes = "use --device with CDI, the precreate hook or davit-runtime"

// runPrestart is the classic OCI hook, for the prestart and createRuntime stages. The runtime has
// read the config by now, so the hook does the runtime's part too: nodes, cgroup and mounts.
func runPrestart(args []string, stdin io.Reader) error {
	o, err := requestOptions(args)
	if err != nil {
		return err
	}
	s, err := readState(stdin)
	if err != nil {
		return err
	}
	config, err := readConfig(s.Bundle)
	if err != nil {
		return fmt.Errorf("cannot read the container's config: %w; %s", err, otherModes)
	}
	container, err := inject.Parse(config)
	if err != nil {
		return err
	}
	edits, err := inject.Plan(container, o)
	if err != nil || len(edits.Nodes)+len(edits.Mounts)+len(edits.Hooks) == 0 {
		return err
	}
	calls, err := checkPossible(container, edits)
	if err != nil {
		return err
	}
	if err := injectNow(s, container, edits, calls); err != nil {
		return err
	}
	unset := unsetVariables(container.Process.Env, edits.Env)
	logInjection(edits.LogFile, "mode=prestart container=%q devices=%s unset=%q", s.ID, strings.Join(edits.Devices, ","), unset)
	if unset != "" {
		fmt.Fprintf(os.Stderr, "%s: a prestart hook cannot set %s; pass that to the container yourself, or %s\n", hookcall.Program, text.Line(unset), otherModes)
	}
	return nil
}

// checkPossible refuses what this stage would get wrong, and returns the drivers to mount.
func checkPossible(container *inject.Container, edits *inject.Edits) ([]hookcall.Call, error) {
	markers := slices.DeleteFunc(slices.Clone(edits.Env), func(pair string) bool { return !envlist.IsMarker(pair) })
	if envlist.Check(slices.Concat(container.Process.Env, markers)) != nil {
		return nil, fmt.Errorf("the devices asked for need %s, which a prestart hook cannot set; pass that to the container yourself, or use the precreate hook or davit-runtime",
			strings.Join(envlist.Merge(markers), " and "))
	}
	var calls []hookcall.Call
	for _, hook := range edits.Hooks {
		if !hookcall.Is(hook.Args) {
			return nil, fmt.Errorf("the devices asked for need the hook %s, which a prestart hook cannot add; %s", hook.Path, otherModes)
		}
		call, err := hookcall.Parse(hook.Args)
		if err != nil {
			return nil, err
		}
		call.Merged = true
		calls = append(calls, call)
	}
	return calls, nil
}

func unsetVariables(has, wants []string) string {
	var unset []string
	for _, pair := range wants {
		name, _, _ := strings.Cut(pair, "=")
		want, _ := envlist.Lookup(wants, name)
		if got, _ := envlist.Lookup(has, name); got != want && !envlist.IsMarker(pair) && !request.IsVendorVariable(name) {
			unset = append(unset, name+"="+want)
		}
	}
	slices.Sort(unset)
	return strings.Join(slices.Compact(unset), " ")
}

func injectNow(s state, container *inject.Container, edits *inject.Edits, calls []hookcall.Call) error {
	if s.PID <= 0 {
		return errors.New("the container's state has no process; run this as a prestart or createRuntime hook")
	}
	// A rootless container has no device cgroup that it could be held to.
	rootless := os.Geteuid() != 0 || inject.InUserNamespace()
	if !rootless {
		if err := allowNodes(s.PID, edits.Nodes); err != nil {
			return fmt.Errorf("cannot allow the devices in the container's cgroup: %w; %s", err, otherModes)
		}
	}
	if err := enterMounts(s.PID, container.HasUserNamespace()); err != nil {
		return fmt.Errorf("cannot enter the container's namespaces: %w; %s", err, otherModes)
	}
	root, err := rootfs.Open(s.rootPath(container.Root.Path))
	if err != nil || isHostRoot(root) {
		return fmt.Errorf("cannot find the container's root at %s; %s", s.rootPath(container.Root.Path), otherModes)
	}
	img, err := newImage(root, container.Root.Readonly)
	if err != nil {
		return err
	}
	for _, node := range edits.Nodes {
		if err := essential(node.Path, img.placeNode(node, rootless || container.HasUserNamespace())); err != nil {
			return err
		}
	}
	for _, call := range calls {
		if err := img.mountStage(call.Rules.Kind, container.Linux.MountLabel); err != nil {
			return err
		}
	}
	for _, m := range edits.Mounts {
		if err := optional(m.ContainerPath, img.placeSpecMount(m)); err != nil {
			return err
		}
	}
	for _, call := range calls {
		if err := apply(s, root, container.Root.Readonly, call, nil); err != nil {
			return err
		}
	}
	return nil
}

func allowNodes(pid int, nodes []inject.Node) error {
	var devices []devcgroup.Device
	for _, node := range nodes {
		devices = append(devices, devcgroup.Device{Block: node.Block, Major: node.Major, Minor: node.Minor, Access: node.Access})
	}
	return devcgroup.Allow(pid, devices)
}

// placeNode mounts the host's node where a user namespace would make a new one useless.
func (img *image) placeNode(node inject.Node, userNamespace bool) error {
	s, err := img.spot(node.Path, ifWritable)
	if err != nil || s.kind == unix.S_IFCHR || s.kind == unix.S_IFBLK {
		return err
	}
	if userNamespace || s.kind != 0 || s.owner == theImage {
		return img.placeHostPath(node.HostPath, node.Path, mount.Node)
	}
	format := uint32(unix.S_IFCHR)
	if node.Block {
		format = unix.S_IFBLK
	}
	return img.create(s.folder, ifWritable, func(pen rootfs.FD) error {
		return unix.Mknodat(int(pen), s.name, format|node.Mode, int(unix.Mkdev(node.Major, node.Minor)))
	})
}

// placeSpecMount does a spec's bind mounts. Its tmpfs mounts serve only the apply hook.
func (img *image) placeSpecMount(m specs.Mount) error {
	mode := mount.Writable
	switch {
	case m.Type == "tmpfs":
		return nil
	case slices.Contains(m.Options, "ro"):
		mode = mount.ReadOnly
	case !slices.Contains(m.Options, "nodev"):
		mode = mount.Node
	}
	return img.placeHostPath(m.HostPath, m.ContainerPath, mode)
}

func (img *image) placeHostPath(source, destination string, mode mount.Mode) error {
	opened, err := unix.Open(source, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("the spec names %s (%s)", source, err.Error())
	}
	fd := rootfs.FD(opened)
	defer fd.Close()
	info, err := fd.Stat()
	if err != nil {
		return err
	}
	return img.placeMount(destination, fd, info.IsDir(), mode)
}

// mountStage mounts the tmpfs that a spec would have had the runtime mount, unless an earlier run has.
func (img *image) mountStage(kind, label string) error {
	if stage, err := openStage(img.root, kind); err == nil {
		stage.fd.Close()
		return nil
	}
	f, err := img.folder(rules.Dir(kind), ifWritable)
	if err == nil && (f.owner >= aVolume || sameFile(f.view, img.root.FD)) {
		err = errLeftAlone
	}
	if err == nil {
		options := fmt.Sprintf("mode=755,size=%dk", hookcall.StageKiB)
		if label != "" {
			options += fmt.Sprintf(",context=%q", label)
		}
		err = mount.Tmpfs(f.view, options)
	}
	if err != nil {
		return fmt.Errorf("cannot mount a tmpfs at %s: %w; %s", rules.Dir(kind), err, otherModes)
	}
	clear(img.folders)
	return nil
}
