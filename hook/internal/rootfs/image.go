package rootfs

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"

	ocispec "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/hook/internal/mount"
	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/internal/sys/pathfd"
)

// maxListedNames limits every directory of the image that is listed.
const maxListedNames = 1 << 16

// image is the container's file tree. It decides where the hook may write and mount.
type image struct {
	// config is empty where the hook may not read it.
	config    *oci.Container
	root      pathfd.Root
	rootMount mount.ID
	// readOnly roots may be shared by containers, so their files are covered, never replaced.
	readOnly bool
	// sealed says that the runtime has already made the root read-only.
	sealed bool
	// stage is nil while the prestart hook does the runtime's part.
	stage *stage
	// home is nil until the stage has one.
	home *home

	table mount.Table
	// unrestricted are the config's mounts until restrictVolumes has seen to them.
	unrestricted []ocispec.Mount
	// ownMounts are known to end with the container, without a look at the table.
	ownMounts map[mount.ID]bool
	// clone is a writable view of a sealed root, made at its first use.
	clone       *pathfd.Root
	shadows     []pathfd.FD
	directories map[string]*directory
	// directoryFDs are those of the directories, also of ones that have been dropped from the map.
	directoryFDs []pathfd.FD
	// placed are the paths that have a driver's file by now. The first file for a path wins.
	placed map[string]bool
}

func newImage(c Container) (*image, error) {
	id, err := mount.IDOf(c.Root.FD)
	sealed := mount.IsReadOnly(c.Root.FD)
	config := cmp.Or(c.Config, &oci.Container{})
	return &image{
		config:       config,
		root:         c.Root,
		rootMount:    id,
		readOnly:     sealed || config.Root.Readonly,
		sealed:       sealed,
		unrestricted: config.Mounts,
		ownMounts:    map[mount.ID]bool{},
		directories:  map[string]*directory{},
		placed:       map[string]bool{},
	}, err
}

// restrictVolumes makes the read-only volumes read-only, which crun does only after the createRuntime hooks.
// Until then they would pass for writable ones, and a copy of their mounts would stay writable for good.
func (img *image) restrictVolumes() error {
	covered := map[mount.ID]bool{img.rootMount: true}
	for _, m := range slices.Backward(img.unrestricted) {
		fd, err := img.root.Handle(m.Destination)
		if err != nil {
			continue // a later mount hides it
		}
		id, err := mount.IDOf(fd)
		// These are no volumes, and the runtime has yet to make the console in /dev.
		isRuntimes := path.Clean(m.Destination) == "/dev" || m.Type == "cgroup" || fd.IsKernelInterface()
		isDue := slices.Contains(m.Options, "ro") && !isRuntimes
		if err == nil && isDue && !covered[id] && !mount.IsReadOnly(fd) {
			err = mount.Restrict(fd, m.Options)
		}
		fd.Close()
		if err != nil {
			return fmt.Errorf("cannot make %s read-only: %w", m.Destination, err)
		}
		covered[id] = true
	}
	img.unrestricted = nil
	return nil
}

// seal makes the stage and the shadows read-only.
func (img *image) seal() error {
	for _, shadow := range img.shadows {
		if err := mount.SealTop(shadow); err != nil {
			return fmt.Errorf("cannot make a directory read-only again: %w", err)
		}
	}
	if err := mount.Seal(img.stage.fd); err != nil {
		return fmt.Errorf("cannot make the driver's files read-only: %w", err)
	}
	return nil
}

// owner says whose a file is.
type owner int

const (
	// theImage is the root mount, and any bind mount of a part of it.
	theImage owner = iota
	// theContainer is a tmpfs that ends with it.
	theContainer
	// aVolume is the user's. The hook does not write to it.
	aVolume
	// aSharedVolume would also pass a mount on to the host.
	aSharedVolume
)

func (o owner) isVolume() bool { return o == aVolume || o == aSharedVolume }

func (img *image) ownerOf(fd pathfd.FD) (owner, error) {
	id, err := mount.IDOf(fd)
	switch {
	case err != nil:
		return 0, err
	case id == img.rootMount:
		return theImage, nil
	case img.ownMounts[id]:
		return theContainer, nil
	case img.stage != nil && id == img.stage.mount, img.home != nil && id == img.home.mount:
		return 0, errSystemDir
	case fd.IsKernelInterface():
		return 0, errKernelInterface
	}
	if img.table[id] == nil {
		if img.table, err = mount.ReadTable(); err != nil {
			return 0, err
		}
	}
	if img.table.IsOwnTmpfs(id, img.rootMount) {
		return theContainer, nil
	}
	switch err := img.restrictVolumes(); {
	case err != nil:
		return 0, err
	case img.table.Spreads(id):
		return aSharedVolume, nil
	case mount.IsReadOnly(fd) && img.table.IsPartOf(id, img.rootMount):
		return theImage, nil
	default:
		return aVolume, nil
	}
}

// isImagesFile reports whether a path leads to a file of the image itself, and not into a stage or a volume.
func (img *image) isImagesFile(file string) bool {
	fd, err := img.root.Handle(file)
	if err != nil {
		return false
	}
	defer fd.Close()
	owner, err := img.ownerOf(fd)
	return err == nil && owner == theImage
}

// writePolicy is how far the hook goes to make an entry where it cannot simply write.
type writePolicy int

const (
	// ifWritable gives up.
	ifWritable writePolicy = iota
	// shadowIfReadOnly shadows a read-only directory, and leaves a writable volume to its owner.
	shadowIfReadOnly
	// shadowAlways is for what the libraries cannot load without.
	shadowAlways
)

// directory is a directory of the container.
type directory struct {
	path string
	// fd is the container's own view, for mounting.
	fd pathfd.FD
	// writeFD is the view through which entries are made, or -1 until there is one.
	writeFD pathfd.FD
	owner   owner
	// shadowErr keeps a shadow that failed from being tried for each further entry.
	shadowErr error
}

// directory opens a directory, and makes it if it is missing.
func (img *image) directory(name string, policy writePolicy) (*directory, error) {
	if f := img.directories[name]; f != nil {
		return f, nil
	}
	fd, err := img.root.Dir(name)
	if errors.Is(err, unix.ENOENT) && name != "/" {
		fd, err = img.makeDirectory(name, policy)
	}
	if err != nil {
		return nil, err
	}
	img.directoryFDs = append(img.directoryFDs, fd)
	f := &directory{path: name, fd: fd, writeFD: -1}
	if f.owner, err = img.ownerOf(fd); err != nil {
		return nil, err
	}
	img.directories[name] = f
	return f, nil
}

// trimDirectories keeps the process below 64 descriptors, for the reason that resolve.Driver gives.
// No directory or target may be in use when it is called.
func (img *image) trimDirectories() {
	const most = 24
	if len(img.directoryFDs) >= most {
		img.closeDirectories()
	}
}

func (img *image) closeDirectories() {
	for _, fd := range img.directoryFDs {
		fd.Close()
	}
	img.directoryFDs = nil
	clear(img.directories)
}

func (img *image) makeDirectory(name string, policy writePolicy) (pathfd.FD, error) {
	parent, err := img.directory(path.Dir(name), policy)
	if err != nil {
		return -1, err
	}
	if err := img.create(parent, policy, mountPoint(path.Base(name), true)); err != nil {
		return -1, err
	}
	return parent.fd.Entry(path.Base(name), unix.O_DIRECTORY)
}

// create makes an entry in f. Another container on the same root may have made it first, which is as good.
func (img *image) create(f *directory, policy writePolicy, makeEntry func(dir pathfd.FD) error) error {
	err := error(errVolume)
	if dir := img.writeFD(f); dir >= 0 {
		err = makeEntry(dir)
	}
	// A rootless container may be root of an image that it does not own.
	refused := errors.Is(err, unix.EROFS) || errors.Is(err, unix.EACCES) ||
		errors.Is(err, unix.EPERM) || errors.Is(err, unix.EOVERFLOW)
	if refused || errors.Is(err, errVolume) {
		readOnly := refused || mount.IsReadOnly(f.fd)
		if policy != shadowAlways && (policy != shadowIfReadOnly || !readOnly) {
			return errVolume
		}
		if f.shadowErr == nil {
			f.shadowErr = img.shadow(f)
		}
		if f.shadowErr != nil {
			return f.shadowErr
		}
		err = makeEntry(f.writeFD)
	}
	if errors.Is(err, unix.EEXIST) {
		return nil
	}
	return err
}

// writeFD returns the descriptor through which entries of f may be made, or -1.
func (img *image) writeFD(f *directory) pathfd.FD {
	switch {
	case f.writeFD >= 0:
	case f.owner == theContainer || f.owner == theImage && !img.sealed:
		f.writeFD = f.fd
	case f.owner == theImage:
		f.writeFD = img.throughClone(f)
	}
	return f.writeFD
}

// throughClone finds the same directory in a writable view of the root, or returns -1.
func (img *image) throughClone(f *directory) pathfd.FD {
	if img.clone == nil {
		scratch := pathfd.FD(-1)
		if img.stage != nil {
			scratch = img.stage.fd
		}
		fd, err := mount.WritableClone(img.root.FD, scratch, mount.AsItIs)
		if err != nil {
			fd = -1
		}
		img.clone = &pathfd.Root{FD: fd}
	}
	dir, err := img.clone.Dir(f.path)
	if err != nil {
		return -1
	}
	img.directoryFDs = append(img.directoryFDs, dir)
	if !dir.IsSameFile(f.fd) {
		return -1
	}
	return dir
}
