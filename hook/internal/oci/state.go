package oci

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/sys/pathfd"
	"github.com/davit-project/davit/internal/sys/procs"
)

// MaxBytes limits a container's state and config.json. A large real one has 100 KiB.
const MaxBytes = 16 << 20

const configName = "config.json"

// State is what a runtime tells its hooks.
type State struct {
	ID     string `json:"id"`
	PID    int    `json:"pid"`
	Bundle string `json:"bundle"`
	// Root is not in the standard, but crun gives it.
	Root string `json:"root"`
	// Annotations repeat those of the config.
	Annotations map[string]string `json:"annotations"`
}

// ReadState reads what a hook gets on its standard input.
func ReadState(stdin io.Reader) (State, error) {
	var s State
	err := json.NewDecoder(io.LimitReader(stdin, MaxBytes)).Decode(&s)
	if err == nil && !filepath.IsAbs(s.Bundle) {
		err = errors.New("it names no bundle")
	}
	if err != nil {
		return s, fmt.Errorf("cannot read the container's state from standard input: %w; "+
			"a runtime calls this hook, see `davit-hook --help`", err)
	}
	// Before 1.27, crun reports its working directory, which it loses while it makes the nodes for a user namespace.
	// The container's process still has it.
	if s.Bundle == "/" && s.PID > 0 {
		if bundle, err := os.Readlink(procs.Host.Path(s.PID, "cwd")); err == nil && filepath.IsAbs(bundle) {
			s.Bundle = bundle
		}
	}
	return s, nil
}

// Config reads the container's config. In a user namespace, a hook may not be allowed to.
func (s State) Config() (*Container, error) {
	data, err := ReadConfig(s.Bundle)
	if err != nil {
		return nil, fmt.Errorf("cannot read the container's config: %w", err)
	}
	return Parse(data)
}

// ReadConfig returns the OCI config of a bundle.
func ReadConfig(bundle string) ([]byte, error) {
	return files.Read(filepath.Join(bundle, configName), MaxBytes)
}

// ReplaceConfig keeps the file's mode and owner. It does not wait for the disk:
// after a crash no container is running, and engines write the config anew.
func ReplaceConfig(bundle string, content []byte) error {
	dir, err := pathfd.Open(bundle)
	if err != nil {
		return err
	}
	defer dir.Close()
	var old unix.Stat_t
	if err := unix.Fstatat(int(dir.FD), configName, &old, 0); err != nil {
		return err
	}
	return dir.ReplaceFile(configName, content, &old)
}

// RootPath makes the root path of a config absolute.
func (s State) RootPath(configured string) string {
	if filepath.IsAbs(configured) {
		return configured
	}
	return filepath.Join(s.Bundle, configured)
}
