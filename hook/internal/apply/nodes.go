package apply

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/hook/internal/mount"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

// nodeLinks copies those of the host's links that lead to a node that the container has.
// It is the last step that writes, because it takes the config's word for whose /dev is. That spares
// reading the mount table, which is slow on a busy host, and the runtime has put its nodes there already.
func (in injection) nodeLinks() error {
	if dev, err := in.root.Entry("dev", unix.O_DIRECTORY); err == nil {
		if id, err := mount.IDOf(dev); err == nil && in.ownDev {
			in.owned[id] = true
		}
		dev.Close()
	}
	for _, dir := range in.rules.NodeLinks {
		if !in.root.Exists(path.Dir(dir)) {
			continue
		}
		for _, link := range resolve.NodeLinks(hostfs.FS(cmp.Or(in.rules.DevRoot, "/")), dir) {
			if !in.root.Exists(link.Node) {
				continue
			}
			if err := optional(link.Path, in.link(link.Path, link.Target)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in injection) nodeMasks() error {
	for _, rule := range in.rules.NodeMasks {
		mask := in.maskOf(rule.Prefix)
		if mask == 0 {
			continue
		}
		content := strings.ReplaceAll(rule.Text, "{mask}", strconv.FormatUint(mask, 16))
		source, staged, err := in.stage.write(flatten(rule.Path), []byte(content))
		if err == nil {
			err = in.placeFile(rule.Path, source, staged, shadowIfReadOnly)
			source.Close()
		}
		if err := optional(rule.Path, err); err != nil {
			return err
		}
	}
	return nil
}

func (img *image) maskOf(prefix string) (mask uint64) {
	dir, err := img.root.Dir(path.Dir(prefix))
	if err != nil {
		return 0
	}
	defer dir.Close()
	names, _ := dir.Names(maxFolderNames)
	for _, name := range names {
		if number, ok := strings.CutPrefix(name, path.Base(prefix)); ok {
			if bit, err := strconv.ParseUint(number, 10, 6); err == nil {
				mask |= 1 << bit
			}
		}
	}
	return mask
}

func (in injection) rewrites() error {
	for _, rule := range in.rules.Rewrites {
		if err := in.rewrite(rule.Path, rule.From, rule.To); err != nil {
			return fmt.Errorf("cannot cover %s: %w", rule.Path, err)
		}
	}
	return nil
}

// rewrite takes the text from the host's /proc, and follows no link in the container's.
func (in injection) rewrite(file, from, to string) error {
	f, err := os.Open(file)
	if err != nil {
		return nil
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, maxListBytes))
	if err != nil || !bytes.Contains(content, []byte(from)) {
		return err
	}
	dir := in.root.FD
	for element := range strings.SplitSeq(path.Dir(file)[1:], "/") {
		if dir, err = dir.Entry(element, unix.O_DIRECTORY); err != nil {
			return nil
		}
		defer dir.Close()
	}
	if !dir.IsKernelInterface() {
		return nil
	}
	source, _, err := in.stage.write(flatten(file), bytes.ReplaceAll(content, []byte(from), []byte(to)))
	if err != nil {
		return err
	}
	defer source.Close()
	return mount.Bind(source, dir, path.Base(file), mount.ReadOnly)
}
