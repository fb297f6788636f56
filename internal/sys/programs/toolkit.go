package programs

import (
	"os"
	"path/filepath"
	"strings"
)

// Wrapper is the file name of Davit's runtime wrapper.
const Wrapper = "davit-runtime"

// ToolkitWrapper is that of NVIDIA's, which the package davit-nvidia-compat makes a symlink to Davit's.
const ToolkitWrapper = "nvidia-container-runtime"

// Name is the name under which this program was called.
func Name() string { return filepath.Base(os.Args[0]) }

// ReplacesToolkit reports whether Davit has taken the place of NVIDIA's container toolkit.
func ReplacesToolkit() bool {
	link, _ := Sibling(ToolkitWrapper)
	target, _ := os.Readlink(link)
	return filepath.Base(target) == Wrapper || strings.HasPrefix(Name(), "nvidia-")
}
