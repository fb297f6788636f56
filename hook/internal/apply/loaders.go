package apply

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/driver/ldcache"
	"github.com/davit-project/davit/internal/sys/rootfs"
)

const (
	loaderConf    = "/etc/ld.so.conf"
	loaderConfDir = "ld.so.conf.d"
	// maxListBytes limits the image's lists of library folders.
	maxListBytes = 1 << 20
)

// teachLoaders makes the libraries known to whichever loaders the image has.
func (in injection) teachLoaders(search searchPath) error {
	if len(in.rules.Libraries) == 0 {
		return nil
	}
	muslArch, glibcLoader := "x86_64", "/lib64/ld-linux-x86-64.so.2"
	if elfinfo.Native() == elfinfo.AArch64 {
		muslArch, glibcLoader = "aarch64", "/lib/ld-linux-aarch64.so.1"
	}
	if in.root.Exists("/lib/ld-musl-" + muslArch + ".so.1") {
		if err := in.updateMuslPath("/etc/ld-musl-"+muslArch+".path", search.dirs); err != nil {
			return err
		}
		if !in.root.Exists(glibcLoader) && !in.root.Exists(ldcache.Path) {
			return nil
		}
	}
	if err := in.updateCache(search.entries); err != nil || in.readOnly {
		return err
	}
	return in.keepAcrossLdconfig(search.dirs)
}

// readOrNothing gives no content for what a loader could not use either.
func (img *image) readOrNothing(file string, limit int64) ([]byte, error) {
	data, err := img.root.ReadFile(file, limit)
	if err != nil && !rootfs.IsAbsent(err) && !errors.Is(err, rootfs.ErrNotPlain) {
		return nil, fmt.Errorf("cannot read the image's %s: %w; mend or remove that file", file, err)
	}
	return data, nil
}

func (in injection) isOwn(file string) bool { return strings.HasPrefix(file, in.stage.path+"/") }

func (in injection) updateCache(entries []ldcache.Entry) error {
	old, err := in.readOrNothing(ldcache.Path, ldcache.MaxBytes)
	if err != nil {
		return err
	}
	cache, err := ldcache.Parse(old)
	if errors.Is(err, ldcache.ErrDamaged) {
		cache = &ldcache.Cache{}
	} else if err != nil {
		return fmt.Errorf("cannot read the image's %s: %w; run ldconfig in the image", ldcache.Path, err)
	}
	own := in.stage.path + "/"
	cache.Entries = slices.DeleteFunc(cache.Entries, func(e ldcache.Entry) bool { return strings.HasPrefix(e.Path, own) })
	cache.Prepend(entries)
	updated := cache.Bytes()
	if bytes.Equal(updated, old) {
		return nil
	}
	return essential(ldcache.Path, in.putFile(ldcache.Path, updated, new(ldcache.Cache).Bytes()))
}

// updateMuslPath keeps musl's default folders, because the file takes their place.
func (in injection) updateMuslPath(file string, dirs []string) error {
	const defaults = "/lib\n/usr/local/lib\n/usr/lib\n"
	old, err := in.readOrNothing(file, maxListBytes)
	if err != nil {
		return err
	}
	if old == nil {
		old = []byte(defaults)
	}
	others := slices.DeleteFunc(strings.FieldsFunc(string(old), func(r rune) bool { return r == ':' || r == '\n' }), in.isOwn)
	return essential(file, in.putFile(file, lines(slices.Concat(dirs, others)), []byte(defaults)))
}

// keepAcrossLdconfig lists the folders for an ldconfig that runs in the container later.
// The libraries load without that, so a volume in the way is no error.
func (in injection) keepAcrossLdconfig(dirs []string) error {
	conf, err := in.readOrNothing(loaderConf, maxListBytes)
	if err == nil && !bytes.Contains(conf, []byte(loaderConfDir)) {
		err = in.putIfWritable(loaderConf, append([]byte("include /etc/"+loaderConfDir+"/*.conf\n"), conf...))
	}
	if err != nil {
		return err
	}
	// The zeros sort it before 000_cuda.conf and the like.
	return in.putIfWritable("/etc/"+loaderConfDir+"/000-davit-"+rules.Slug(in.rules.Kind)+".conf", lines(dirs))
}

func (img *image) putIfWritable(file string, content []byte) error {
	s, err := img.spot(file, ifWritable)
	if err == nil && s.owner == theImage && s.holder == theImage && s.kind != unix.S_IFDIR {
		// An image that takes no write here takes none from its ldconfig either.
		_ = s.view.ReplaceFile(s.name, content, nil)
	}
	return optional(file, err)
}

func lines(list []string) []byte { return []byte(strings.Join(list, "\n") + "\n") }
