package hook

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/rootfs"
	"github.com/davit-project/davit/internal/textfile"
)

// maxConfigBytes limits a container's state and config.json. A large real one has 100 KiB.
const maxConfigBytes = 16 << 20

const configName = "config.json"

// state is what a runtime tells its hooks.
type state struct {
	ID     string `json:"id"`
	PID    int    `json:"pid"`
	Bundle string `json:"bundle"`
	// Root is not in the standard, but crun gives it.
	Root string `json:"root"`
}

// summary is the little that apply reads from config.json.
type summary struct {
	Root struct {
		Path     string `json:"path"`
		Readonly bool   `json:"readonly"`
	} `json:"root"`
	Process struct {
		Env []string `json:"env"`
	} `json:"process"`
	Mounts []struct {
		Destination string `json:"destination"`
		Type        string `json:"type"`
	} `json:"mounts"`
}

// hasOwnDev reports whether /dev is a tmpfs that the runtime made, as it nearly always is.
func (s *summary) hasOwnDev() (own bool) {
	for _, mount := range s.Mounts {
		if filepath.Clean(mount.Destination) == "/dev" {
			own = mount.Type == "tmpfs"
		}
	}
	return own
}

func readState(stdin io.Reader) (state, error) {
	var s state
	err := json.NewDecoder(io.LimitReader(stdin, maxConfigBytes)).Decode(&s)
	if err == nil && !filepath.IsAbs(s.Bundle) {
		err = errors.New("it names no bundle")
	}
	if err != nil {
		return s, fmt.Errorf("cannot read the container's state from standard input: %w; a runtime calls this hook, see `davit-hook --help`", err)
	}
	return s, nil
}

func readConfig(bundle string) ([]byte, error) {
	f, err := os.Open(filepath.Join(bundle, configName))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return textfile.ReadAll(f, f.Name(), maxConfigBytes)
}

// replaceConfig keeps the file's mode and owner. It does not wait for the disk:
// after a crash no container is running, and engines write the config anew.
func replaceConfig(bundle string, content []byte) error {
	dir, err := rootfs.Open(bundle)
	if err != nil {
		return err
	}
	defer dir.Close()
	var old unix.Stat_t
	if err := unix.Fstatat(int(dir.FD), configName, &old, 0); err != nil {
		return err
	}
	return replaceFile(dir.FD, configName, content, &old)
}

func (s state) readSummary() (*summary, error) {
	data, err := readConfig(s.Bundle)
	if err != nil {
		return nil, err
	}
	var config summary
	if err := json.Unmarshal(data, &config); err != nil {
		return nil, err
	}
	return &config, nil
}

func (s state) rootPath(configured string) string {
	if filepath.IsAbs(configured) {
		return configured
	}
	return filepath.Join(s.Bundle, configured)
}

// openRoot takes the first place that has the kind's tmpfs. The last resort is the working
// directory, which runc sets to the root, and which needs no right to the folders above it.
func (s state) openRoot(config *summary, kind string) (rootfs.Root, error) {
	var candidates []string
	if config != nil && config.Root.Path != "" {
		candidates = append(candidates, s.rootPath(config.Root.Path))
	}
	if s.Root != "" {
		candidates = append(candidates, s.rootPath(s.Root))
	}
	for _, path := range append(candidates, ".") {
		root, err := rootfs.Open(path)
		if err != nil {
			continue
		}
		if stage, err := openStage(root, kind); err == nil && !isHostRoot(root) {
			stage.fd.Close()
			return root, nil
		}
		root.Close()
	}
	return rootfs.Root{}, fmt.Errorf("the container lacks the spec's tmpfs at %s; remove any volume that covers it, or run `davit generate`", rules.Dir(kind))
}

// isHostRoot matters where the runtime itself runs in a container with the same device.
func isHostRoot(root rootfs.Root) bool {
	host, err := rootfs.Open("/")
	if err != nil {
		return true
	}
	defer host.Close()
	ours, _ := root.Stat()
	theirs, _ := host.Stat()
	return ours.ID == theirs.ID
}
