package rootfs

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/request"
)

// This file has the steps that only a driver with manifests needs.

// checkUnreadManifests refuses a container that asks for further manifests in a way that is not served.
func (in injection) checkUnreadManifests(driver *resolve.Driver) error {
	if len(driver.UnreadManifests) == 0 {
		return nil
	}
	asked := in.config.Asking().AsksForManifests(in.Kind())
	if asked == "" {
		return nil
	}
	return fmt.Errorf("%.80s would be ignored, and the container would lack what is in %s; %s",
		asked, strings.Join(driver.UnreadManifests, ", "), request.ManifestsFix)
}

// placeDirLinks makes each symlink whose directory the container has. A directory of the image that holds files stays.
func (img *image) placeDirLinks(links []resolve.DirLink) error {
	for _, link := range links {
		if !img.root.Exists(link.Target) {
			continue
		}
		img.trimDirectories()
		t, err := img.target(link.Path, shadowIfReadOnly)
		if err == nil && t.IsDir() && img.mayReplace(t) && img.root.IDOf(link.Path) != img.root.IDOf(link.Target) {
			_ = unix.Unlinkat(int(t.dir.fd), t.name, unix.AT_REMOVEDIR) // this takes only an empty one
			clear(img.directories)
		}
		if err == nil {
			err = img.link(link.Path, spellTarget(link), shadowIfReadOnly)
		}
		if err := optional(link.Path, err); err != nil {
			return err
		}
	}
	return nil
}

// spellTarget avoids "..", which leads elsewhere if the image has a symlink on the way to the link.
func spellTarget(link resolve.DirLink) string {
	if below, err := filepath.Rel(path.Dir(link.Path), link.Target); err == nil && filepath.IsLocal(below) {
		return below
	}
	return link.Target
}
