package rootfs

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/hook/internal/mount"
	"github.com/davit-project/davit/internal/driver/layout"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

// placeNodeLinks copies those of the host's symlinks that lead to a node that the container has.
// It is the last step that writes, because it takes the config's word for whose /dev is. That spares
// reading the mount table, which is slow on a busy host, and the runtime has put its nodes there already.
func (in injection) placeNodeLinks() error {
	if dev, err := in.root.Entry("dev", unix.O_DIRECTORY); err == nil {
		if id, err := mount.IDOf(dev); err == nil && in.config.HasOwnDev() {
			in.ownMounts[id] = true
		}
		dev.Close()
	}
	for _, dir := range in.Rules.NodeLinks {
		if !in.root.Exists(path.Dir(dir)) {
			continue
		}
		for _, link := range resolve.NodeLinks(hostfs.FS(in.Rules.DevRoot), dir) {
			if !in.root.Exists(link.Node) {
				continue
			}
			if err := optional(link.Path, in.link(link.Path, link.Target, ifWritable)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in injection) placeNodeMasks() error {
	for _, rule := range in.Rules.NodeMasks {
		mask := in.maskOf(rule.Prefix)
		if mask == 0 {
			continue
		}
		content := strings.ReplaceAll(rule.Text, "{mask}", strconv.FormatUint(mask, 16))
		src, err := in.writeInHome(layout.Flatten(rule.Path), []byte(content))
		if err == nil {
			err = in.placeFile(rule.Path, src, shadowIfReadOnly)
		}
		if err := optional(rule.Path, err); err != nil {
			return err
		}
	}
	return nil
}

func (img *image) maskOf(prefix string) (mask uint64) {
	names, _ := img.root.List(path.Dir(prefix), maxListedNames)
	for _, name := range names {
		if number, ok := strings.CutPrefix(name, path.Base(prefix)); ok {
			// Six bits hold the numbers up to 63.
			if bit, err := strconv.ParseUint(number, 10, 6); err == nil {
				mask |= 1 << bit
			}
		}
	}
	return mask
}

func (in injection) placeRewrites() error {
	for _, rule := range in.Rules.Rewrites {
		if err := in.rewrite(rule); err != nil {
			return fmt.Errorf("cannot cover %s: %w", rule.Path, err)
		}
	}
	return nil
}

// rewrite takes the text from the host's /proc, and follows no symlink in the container's.
func (img *image) rewrite(rule rules.Rewrite) error {
	f, err := os.Open(rule.Path)
	if err != nil {
		return nil
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, maxListBytes))
	if err != nil || !bytes.Contains(content, []byte(rule.From)) {
		return err
	}
	dir := img.root.FD
	for element := range strings.SplitSeq(path.Dir(rule.Path)[1:], "/") {
		if dir, err = dir.Entry(element, unix.O_DIRECTORY); err != nil {
			return nil
		}
		defer dir.Close()
	}
	if !dir.IsKernelInterface() {
		return nil
	}
	src, err := img.stage.write(layout.Flatten(rule.Path), bytes.ReplaceAll(content, []byte(rule.From), []byte(rule.To)))
	if err != nil {
		return err
	}
	return src.cover(target{dir: &directory{fd: dir}, name: path.Base(rule.Path)})
}
