package nvidia

import (
	"fmt"
	"slices"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/internal/driver/kept"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/text"
)

// expectedParts are files of the driver, each with a library that comes with it and what containers lack without it.
var expectedParts = []struct{ file, library, loss string }{
	{"libcuda.so.*", "libnvidia-ml.so.*", "CUDA"},
	{"nvidia-smi", "libnvidia-ml.so.*", "that program"},
	{"nvidia_icd*.json", "libGLX_nvidia.so.*", "Vulkan"},
	{"10_nvidia.json", "libEGL_nvidia.so.*", "EGL"},
	{"nvidia.icd", "libnvidia-opencl.so.*", "OpenCL"},
}

// checkParts looks at the driver as the hook would. It leaves a driver that does not resolve to doctor's own check.
func (b *backend) checkParts() []devices.Concern {
	if b.isWSL() || b.nvml == nil {
		return nil
	}
	driver, err := kept.Resolve(b.localRules(b.having(libraryName).driverRules(nil)), resolve.Options{})
	if err != nil {
		return nil
	}
	driver.Close()
	has := func(pattern string) bool {
		return slices.ContainsFunc(driver.All(), func(f *resolve.File) bool { return text.MatchAnyGlob([]string{pattern}, f.Source) })
	}
	var concerns []devices.Concern
	for _, part := range expectedParts {
		if has(part.library) && !has(part.file) {
			concerns = append(concerns, b.missingPart(part.file, part.loss, "add its place to driver_dirs in the config"))
		}
	}
	if has("libcuda.so.*") {
		concerns = append(concerns, b.checkUVM()...)
	}
	return concerns
}

func (b *backend) missingPart(file, loss, otherFix string) devices.Concern {
	return devices.Concern{
		ID: "driver-part", Minor: true,
		Problem: fmt.Sprintf("the driver has no %s, so containers do not get %s from the host; install it, or %s",
			file, loss, otherFix),
		Fixes: [][]string{{"find", string(b.host.Driver), "-xdev", "-name", file}},
	}
}

func (b *backend) checkUVM() []devices.Concern {
	if b.host.Dev.Exists(uvmNode) {
		return nil
	}
	return []devices.Concern{{
		ID: uvmModule, Problem: uvmNode + " is missing, so the spec lacks it and CUDA fails in every container",
		Fixes: [][]string{{"modprobe", uvmModule}, {"davit", "generate"}},
	}}
}
