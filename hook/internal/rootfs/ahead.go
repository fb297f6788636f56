package rootfs

import (
	"github.com/davit-project/davit/internal/driver/elfinfo"
)

// linkAhead has a second thread link the free names of the image's library directory. A new entry costs an overlay
// more than anything else in a start, and two directories take them at the same time.
// The returned function waits for that thread. Whatever it has not linked is left to placeLibraries.
func (in injection) linkAhead(ls *libraries) (wait func()) {
	usual := ls.usualDirs[elfinfo.Native()]
	dir, err := in.root.Dir(usual)
	if err != nil {
		return func() {}
	}
	// Only this thread makes files as the root of the container's user namespace.
	owner, err := in.ownerOf(dir)
	if err != nil || owner != theImage || len(ls.all) == 0 || in.config.HasUserNamespace() {
		return dir.Close
	}
	linked := make(chan []string, 1)
	go func() {
		var files []string
		for _, l := range ls.all.For(elfinfo.Native()) {
			src := in.librarySource(l, l.Name)
			for _, name := range l.Names() {
				if dir.Symlink(src.path, name) == nil {
					files = append(files, usual+"/"+name)
				}
			}
		}
		linked <- files
	}()
	return func() {
		defer dir.Close()
		files := <-linked
		// One of the driver's directories may cover it by now.
		if info, _ := dir.Stat(); in.root.IDOf(usual) == info.ID {
			for _, file := range files {
				in.placed[file] = true
			}
		}
	}
}
