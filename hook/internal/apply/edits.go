package apply

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/hook/internal/mount"
	"github.com/davit-project/davit/hook/internal/ociconfig"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/rootfs"
)

// OtherModes is the fix for what a prestart hook cannot do.
const OtherModes = "use --device with CDI, the precreate hook or davit-runtime"

// Edits does the runtime's part, then gives the container its drivers.
func Edits(s ociconfig.State, root rootfs.Root, container *ociconfig.Container, edits *ociconfig.Edits, calls []hookcall.Call, rootless bool) error {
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
		if err := Driver(s, root, container.Root.Readonly, call, nil); err != nil {
			return err
		}
	}
	return nil
}

// placeNode mounts the host's node where a user namespace would make a new one useless.
func (img *image) placeNode(node ociconfig.Node, userNamespace bool) error {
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
		return fmt.Errorf("cannot mount a tmpfs at %s: %w; %s", rules.Dir(kind), err, OtherModes)
	}
	clear(img.folders)
	return nil
}
