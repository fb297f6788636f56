package sim

import (
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/davit-project/davit/tests/need"
)

// mistake is an edit of one of a simulator's files.
type mistake struct{ file, right, wrong string }

var simulators = []struct {
	source string
	// header is a pattern below the tools directory.
	header string
	// mistakes are keyed by what the check must say of each.
	mistakes map[string]mistake
}{
	{"nvml.c", "cuda-headers/targets/*/include/nvml.h", map[string]mistake{
		"conflicting types":     {"nvml.c", "GetIndex(nvmlDevice_t d, unsigned", "GetIndex(nvmlDevice_t d, long"},
		"no previous prototype": {"nvml_abilities.h", "nvmlDeviceGetPowerUsage", "nvmlDeviceGetPower"},
		"other machine code":    {"nvml_types.h", "total, free, used", "total, used, free"},
	}},
	{"nvml_limits.c", "nvml-header/nvml.h", map[string]mistake{
		"no previous prototype": {"nvml_limits.h", "nvmlDeviceSetMemoryLimits_v1", "nvmlDeviceSetMemoryLimits"},
		"other machine code":    {"nvml_types.h", "long softLimit, hardLimit;", "long hardLimit, softLimit;"},
	}},
	{"ze.c", "level-zero-headers/usr/include/level_zero/zes_api.h", map[string]mistake{
		"conflicting types":     {"ze.c", "zesMemoryGetState(zes_mem_handle_t", "zesMemoryGetState(zes_ras_handle_t"},
		"no previous prototype": {"ze.c", "ze_result_t zesInit", "ze_result_t zesStart"},
		"other machine code":    {"ze_types.h", "MEM_STATE = 0x1e", "MEM_STATE = 0x1f"},
	}},
}

// A simulator that was written beside a binding shares its mistakes, unless the vendor's header judges it.
func TestSimulatorsMatchVendorHeaders(t *testing.T) {
	for _, s := range simulators {
		t.Run(s.source, func(t *testing.T) {
			headers, _ := filepath.Glob(filepath.Join(need.ToolsDir(), s.header))
			need.That(t, len(headers) > 0, "needs %s: run make setup", s.header)
			if problem := compareWithHeader(t, s.source, headers[0], nil); problem != "" {
				t.Fatal(problem)
			}
			for want, m := range s.mistakes {
				if problem := compareWithHeader(t, s.source, headers[0], &m); !strings.Contains(problem, want) {
					t.Errorf("with %q in %s, the check says %q, want %q", m.wrong, m.file, problem, want)
				}
			}
		})
	}
}

// compareWithHeader builds a simulator with the vendor's header and with its own types, and returns what is wrong.
func compareWithHeader(t *testing.T, source, header string, m *mistake) string {
	t.Helper()
	dir := t.TempDir()
	files, _ := fs.Sub(sources, "csrc")
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	if m != nil {
		content, _ := fs.ReadFile(files, m.file)
		content = bytes.Replace(content, []byte(m.right), []byte(m.wrong), 1)
		if err := os.WriteFile(filepath.Join(dir, m.file), content, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	var built [][]byte
	for _, flags := range [][]string{{"-DSIM_VENDOR_HEADER", "-Wmissing-prototypes", "-I", filepath.Dir(header)}, nil} {
		cmd := exec.Command(cmp.Or(os.Getenv("CC"), need.Program(t, "gcc")), flags...)
		cmd.Args = append(cmd.Args, "-Wall", "-Werror", "-Wno-deprecated-declarations", `-DVERSION="1"`,
			"-shared", "-fPIC", "-s", "-Wl,--build-id=none", "-o", "out", source)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "LC_ALL=C")
		if output, err := cmd.CombinedOutput(); err != nil {
			return err.Error() + "\n" + string(output)
		}
		library, err := os.ReadFile(filepath.Join(dir, "out"))
		if err != nil {
			t.Fatal(err)
		}
		built = append(built, library)
	}
	if !bytes.Equal(built[0], built[1]) {
		return "the vendor's header gives other machine code than the simulator's own types; correct those"
	}
	return ""
}
