package rootfs

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"golang.org/x/sys/unix"
	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/hook/internal/mount"
	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/sys/pathfd"
	"github.com/davit-project/davit/internal/sys/procs"
)

// Edits does what the runtime would have done with a spec's nodes and mounts, and then what its hooks would.
// It is for a container whose config the runtime has already read.
func (c Container) Edits(edits *oci.Edits, userNamespace bool) error {
	unix.Umask(0)
	img, err := newImage(c)
	if err != nil {
		return err
	}
	if img.config.ByCLI {
		img.adoptDev()
	}
	for _, node := range edits.Nodes {
		if err := required(node.Path, img.placeNode(node, userNamespace)); err != nil {
			return err
		}
	}
	for _, call := range edits.Calls() {
		if err := img.mountStage(call.Rules.Kind); err != nil {
			return required(rules.Dir(call.Rules.Kind), err)
		}
	}
	for _, m := range edits.Mounts {
		if err := required(m.ContainerPath, img.placeSpecMount(m)); err != nil {
			return err
		}
	}
	img.closeDirectories()
	for _, call := range edits.Calls() {
		if err := c.GiveDriver(call); err != nil {
			return err
		}
	}
	return nil
}

// adoptDev takes /dev for the container's own if it is a part of a tmpfs that the host does not have.
// Apptainer makes it so, and there is no config that would tell.
func (img *image) adoptDev() {
	dev, err := img.root.Entry("dev", unix.O_DIRECTORY)
	if err != nil {
		return
	}
	defer dev.Close()
	id, _ := mount.IDOf(dev)
	table, _ := mount.ReadTable()
	if table[id] != nil && table[id].FSType == "tmpfs" && !mount.HostHas(table[id]) {
		img.ownMounts[id] = true
	}
}

// ChangeNodes adds nodes to the container, and takes some that the runtime has made.
func (c Container) ChangeNodes(added, taken []oci.Node) error {
	for _, node := range taken {
		dir, err := c.Root.Dir(path.Dir(node.Path))
		if err != nil {
			continue
		}
		_ = mount.Detach(dir, path.Base(node.Path)) // only in a user namespace is it a mount
		if c.Config.HasOwnDev() {
			err = unix.Unlinkat(int(dir), path.Base(node.Path), 0)
		}
		dir.Close()
		if err != nil && !pathfd.IsAbsent(err) {
			return fmt.Errorf("cannot take %s from a build: %w", node.Path, err)
		}
	}
	return c.Edits(&oci.Edits{Nodes: added}, procs.IsRootless() || c.Config.HasUserNamespace())
}

// placeNode mounts the host's node where a user namespace would make a new one useless.
func (img *image) placeNode(node oci.Node, userNamespace bool) error {
	t, err := img.target(node.Path, ifWritable)
	if err != nil || t.Type == unix.S_IFCHR || t.Type == unix.S_IFBLK {
		return err
	}
	if userNamespace || t.exists() || t.dir.owner == theImage {
		return img.placeHostPath(node.HostPath, node.Path, mount.Node)
	}
	numbers := int(unix.Mkdev(node.Major, node.Minor))
	format := uint32(unix.S_IFCHR)
	if node.Type == oci.BlockDevice {
		format = unix.S_IFBLK
	}
	return img.create(t.dir, ifWritable, func(dir pathfd.FD) error {
		if err := unix.Mknodat(int(dir), t.name, format|node.Mode, numbers); err != nil {
			return err
		}
		id := func(owner *uint32) int { return int(*cmp.Or(owner, new(uint32))) }
		return unix.Fchownat(int(dir), t.name, id(node.UID), id(node.GID), unix.AT_SYMLINK_NOFOLLOW)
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

func (img *image) placeHostPath(hostPath, destination string, mode mount.Mode) error {
	opened, err := unix.Open(hostPath, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return staleSpec(hostPath + " (" + err.Error() + ")")
	}
	fd := pathfd.FD(opened)
	defer fd.Close()
	info, err := fd.Stat()
	if err != nil {
		return err
	}
	return img.placeMount(destination, fd, info.IsDir(), mode)
}

// mountStage mounts the tmpfs that a spec would have had the runtime mount, unless an earlier run has.
func (img *image) mountStage(kind string) error {
	if hasStage(img.root, kind) {
		return nil
	}
	f, err := img.directory(rules.Dir(kind), ifWritable)
	if err != nil {
		return err
	}
	if f.owner.isVolume() {
		return errVolume
	}
	t, err := img.targetOf(f)
	if err != nil {
		return err
	}
	options := fmt.Sprintf("mode=755,size=%dk", hookcall.StageKiB)
	if label := img.config.Linux.MountLabel; label != "" {
		options += fmt.Sprintf(",context=%q", label)
	}
	return img.coverDirectory(t, func() error { return mount.Tmpfs(f.fd, options) })
}
