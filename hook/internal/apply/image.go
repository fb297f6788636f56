package apply

import (
	"errors"
	"fmt"
	"path"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/hook/internal/mount"
	"github.com/davit-project/davit/internal/sys/rootfs"
)

// maxFolderNames limits every folder of the image that is listed.
const maxFolderNames = 4096

// image is the container's file tree. It decides where the hook may write and mount.
type image struct {
	root rootfs.Root
	// readOnly roots may be shared by containers, so their files are covered, never replaced.
	readOnly bool

	// stage is nil while the prestart hook does the runtime's part.
	stage     *stage
	rootMount mount.ID
	// sealed says that the runtime has already made the root read-only.
	sealed  bool
	table   mount.Table
	clone   *rootfs.Root
	shadows []rootfs.FD
	owned   map[mount.ID]bool
	folders map[string]*folder
	// handles are those of the folders, also of ones that have been dropped from the map.
	handles []rootfs.FD
}

func newImage(root rootfs.Root, readOnly bool) (*image, error) {
	unix.Umask(0)
	id, err := mount.IDOf(root.FD)
	sealed := mount.IsReadOnly(root.FD)
	return &image{root: root, readOnly: readOnly || sealed, rootMount: id, sealed: sealed, owned: map[mount.ID]bool{}, folders: map[string]*folder{}}, err
}

func (img *image) seal() error {
	for _, shadow := range img.shadows {
		if err := mount.SealTop(shadow); err != nil {
			return fmt.Errorf("cannot make a folder read-only again: %w", err)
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
	// theImage is the root mount.
	theImage owner = iota
	// theContainer is a tmpfs that ends with it.
	theContainer
	// aVolume is the user's. It is never written to.
	aVolume
	// aSharedVolume would also pass a mount on to the host.
	aSharedVolume
)

var errKernelInterface = errors.New("it leads into /proc, /sys or their like")

func (img *image) ownerOf(fd rootfs.FD) (owner, error) {
	id, err := mount.IDOf(fd)
	switch {
	case err != nil:
		return 0, err
	case id == img.rootMount:
		return theImage, nil
	case img.owned[id]:
		return theContainer, nil
	case fd.IsKernelInterface():
		return 0, errKernelInterface
	}
	if _, known := img.table[id]; !known {
		if img.table, err = mount.ReadTable(); err != nil {
			return 0, err
		}
	}
	switch {
	case img.table.IsOwnTmpfs(id, img.rootMount):
		return theContainer, nil
	case img.table.Spreads(id):
		return aSharedVolume, nil
	default:
		return aVolume, nil
	}
}

// effort is how far the hook goes to make an entry where it cannot simply write.
type effort int

const (
	// ifWritable gives up.
	ifWritable effort = iota
	// shadowIfReadOnly shadows a read-only folder, and leaves a writable volume to its owner.
	shadowIfReadOnly
	// shadowAlways is for what the libraries cannot load without.
	shadowAlways
)

// errLeftAlone is a place that the hook may not change.
var errLeftAlone = errors.New("a volume or a read-only mount is in the way")

// folder is a folder of the container.
type folder struct {
	path string
	// view is the container's own, for mounting. Entries are made through pen, once there is one.
	view, pen rootfs.FD
	owner     owner
}

// folder opens a folder, and makes it if it is missing.
func (img *image) folder(name string, e effort) (*folder, error) {
	if f := img.folders[name]; f != nil {
		return f, nil
	}
	view, err := img.root.Dir(name)
	if errors.Is(err, unix.ENOENT) && name != "/" {
		view, err = img.makeFolder(name, e)
	}
	if err != nil {
		return nil, err
	}
	f := &folder{path: name, view: view, pen: -1}
	img.handles = append(img.handles, view)
	if f.owner, err = img.ownerOf(view); err != nil {
		return nil, err
	}
	img.folders[name] = f
	return f, nil
}

// trimFolders keeps the process below 64 descriptors, for the reason that resolve.Driver gives.
// No folder or spot may be in use when it is called.
func (img *image) trimFolders() {
	const most = 24
	if len(img.handles) < most {
		return
	}
	for _, fd := range img.handles {
		fd.Close()
	}
	img.handles = img.handles[:0]
	clear(img.folders)
}

func (img *image) makeFolder(name string, e effort) (rootfs.FD, error) {
	parent, err := img.folder(path.Dir(name), e)
	if err == nil {
		err = img.create(parent, e, func(pen rootfs.FD) error { return unix.Mkdirat(int(pen), path.Base(name), 0o755) })
	}
	if err != nil {
		return -1, err
	}
	return parent.view.Entry(path.Base(name), unix.O_DIRECTORY)
}

// create makes an entry in f. Another container on the same root may have made it first, which is as good.
func (img *image) create(f *folder, e effort, makeEntry func(pen rootfs.FD) error) error {
	err := errLeftAlone
	if img.findPen(f) {
		err = makeEntry(f.pen)
	}
	// A rootless container may be root of an image that it does not own.
	refused := errors.Is(err, unix.EROFS) || errors.Is(err, unix.EACCES) || errors.Is(err, unix.EPERM) || errors.Is(err, unix.EOVERFLOW)
	if refused || errors.Is(err, errLeftAlone) {
		readOnly := refused || mount.IsReadOnly(f.view)
		if e == ifWritable || e == shadowIfReadOnly && !readOnly || f.owner == aSharedVolume || img.stage == nil {
			return errLeftAlone
		}
		if err = img.shadow(f); err == nil {
			err = makeEntry(f.pen)
		}
	}
	if errors.Is(err, unix.EEXIST) {
		return nil
	}
	return err
}

func (img *image) findPen(f *folder) bool {
	switch {
	case f.pen >= 0:
	case f.owner == theContainer || f.owner == theImage && !img.sealed:
		f.pen = f.view
	case f.owner == theImage:
		f.pen = img.throughClone(f)
	}
	return f.pen >= 0
}

// throughClone finds the same folder in a writable view of the root, or returns -1.
func (img *image) throughClone(f *folder) rootfs.FD {
	if img.clone == nil {
		scratch := rootfs.FD(-1)
		if img.stage != nil {
			scratch = img.stage.fd
		}
		fd, err := mount.WritableClone(img.root.FD, scratch)
		if err != nil {
			fd = -1
		}
		img.clone = &rootfs.Root{FD: fd}
	}
	pen, err := img.clone.Dir(f.path)
	if err != nil {
		return -1
	}
	want, _ := f.view.Stat()
	if got, err := pen.Stat(); err != nil || got.ID != want.ID {
		pen.Close()
		return -1
	}
	img.handles = append(img.handles, pen)
	return pen
}
