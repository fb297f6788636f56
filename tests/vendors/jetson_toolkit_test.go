package vendors

import (
	"flag"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/text"
	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/peer"
	"github.com/davit-project/davit/tests/rig"
	"github.com/davit-project/davit/tests/sim"
)

// The toolkit's Go module lacks its test trees, so they come from a checkout.
var toolkitCheckout = flag.String("toolkit", "", "also compare on the Jetson trees of the toolkit's checkout in `DIR`")

var libraryName = regexp.MustCompile(`\.so(\.\d+)*$`)

func TestAJetsonsContainerHasWhatTheToolkitGives(t *testing.T) {
	t.Parallel()
	need.Tool(t, "peer/nvidia-ctk")
	for name, tree := range map[string]string{
		"jetson-jetpack5": "", "jetson-orin": "rootfs-orin", "jetson-thor-card": "rootfs-thor-dgpu",
	} {
		board := *rig.Scenario(t, name).Jetson
		t.Run(name, func(t *testing.T) { compareWithToolkit(t, rig.New(t, on(board)), board) })
		if tree == "" || *toolkitCheckout == "" {
			continue
		}
		t.Run(tree, func(t *testing.T) {
			r := rig.New(t, on(board))
			adoptTree(t, r.Host, board, filepath.Join(*toolkitCheckout, "testdata/lookup", tree))
			compareWithToolkit(t, r, board)
			t.Log("and with all that its lists name")
			makeListed(t, r.Host, board)
			compareWithToolkit(t, r, board)
		})
	}
}

func compareWithToolkit(t *testing.T, r *rig.Rig, board sim.Jetson) {
	gpus := []string{firstGPU}
	if board.Card {
		gpus = append(gpus, secondGPU)
	}
	r.Must("sh", "-c", "rm -f /run/cdi/*.json")
	generate := slices.Concat([]string{"env", "LD_LIBRARY_PATH=" + r.Host.Path(board.LibraryDir())},
		peer.Generate(r.Host, "/run/cdi").Args, []string{"--mode=csv", "--disable-hook=disable-device-node-modification"})
	for _, list := range listsOf(t, r.Host) {
		generate = append(generate, "--csv.file="+list.Path)
	}
	r.Must(generate...)

	// A library that was loaded by its path also answers to its name, so names get a container of their own.
	byPath, byName := rig.Answers{"nodes /dev": ""}, rig.Answers{}
	for _, file := range driverFiles(t, r.Host) {
		if libraryName.MatchString(file) {
			byPath["load "+file] = ""
			byName["load "+path.Base(file)] = ""
		} else {
			byPath["read "+file] = ""
		}
	}
	given := map[string][]rig.Answers{}
	for _, gpu := range gpus {
		given[gpu] = []rig.Answers{answered(t, r, byPath, gpu), answered(t, r, byName, gpu)}
		if given[gpu][1]["load libcuda.so.1"] == "" {
			t.Fatalf("the toolkit gives no driver: %v", given[gpu])
		}
	}

	r.Must("rm", "/run/cdi/nvidia.yaml")
	r.Generate()
	for _, gpu := range gpus {
		nodes := strings.Fields(given[gpu][0]["nodes /dev"])
		t.Logf("%s: %d nodes, %d paths, %d names", gpu, len(nodes), len(given[gpu][0])-1, len(given[gpu][1]))
		given[gpu][0]["nodes /dev"] = strings.Join(withExceptions(r.Host, board, gpu, nodes), " ")
		for _, want := range given[gpu] {
			r.Expect(rig.Image(t, sim.Glibc), want, gpu)
		}
	}
}

// withExceptions applies the differences that docs/vendors/jetson.md states to the toolkit's nodes.
func withExceptions(host *sim.Host, board sim.Jetson, gpu string, nodes []string) []string {
	for _, node := range strings.Fields(controlNodes) {
		if _, err := os.Stat(host.Path(node)); err == nil && !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
	}
	if !board.Card {
		return nodes
	}
	otherGPUs := map[string][]string{
		firstGPU:  {"/dev/dri/card3", "/dev/dri/renderD130"},
		secondGPU: {"/dev/dri/card2", "/dev/dri/renderD129", "/dev/nvgpu/*/*", "/dev/nvhost-*gpu"},
	}
	return slices.DeleteFunc(nodes, func(node string) bool { return text.MatchAnyGlob(otherGPUs[gpu], node) })
}

// answered returns the questions whose subject a container has, with their answers.
func answered(t *testing.T, r *rig.Rig, questions rig.Answers, gpu string) rig.Answers {
	flags := []string{"--runtime=runc", gpu, "--rootfs", rig.Image(t, sim.Glibc).Root}
	output, err := r.Run(append(flags, questions.Command()...)...)
	rig.Check(t, err)
	answers := rig.Answers{}
	for line := range strings.Lines(output) {
		if question, answer, _ := strings.Cut(line, ":"); strings.TrimSpace(answer) != "missing" {
			answers[question] = strings.TrimSpace(answer)
		}
	}
	return answers
}

func listsOf(t *testing.T, host *sim.Host) (all []resolve.Manifest) {
	files, err := filepath.Glob(host.Path(sim.JetsonLists + "/*.csv"))
	rig.Check(t, err)
	for _, file := range files {
		content, err := os.ReadFile(file)
		rig.Check(t, err)
		list, err := resolve.ParseManifest(file, content)
		rig.Check(t, err)
		if len(list.Mistakes) > 0 {
			t.Error(list.Mistakes)
		}
		all = append(all, list)
	}
	return all
}

// driverFiles are the host's files and symlinks, and the paths by which its lists name them.
func driverFiles(t *testing.T, host *sim.Host) (files []string) {
	for _, top := range []string{"/etc", "/usr"} {
		rig.Check(t, filepath.WalkDir(host.Path(top), func(file string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files = append(files, strings.TrimPrefix(file, host.Root))
			}
			return err
		}))
	}
	for _, list := range listsOf(t, host) {
		for _, entry := range list.Entries {
			if !entry.InDev() {
				files = append(files, entry.Pattern)
			}
		}
	}
	return append(files, usualDir+"/tegra/libcuda.so.1")
}

// adoptTree replaces a board's nodes, driver and lists with those of one of the toolkit's trees.
// There, nodes and libraries are empty files, so they become real ones for this machine's processor.
func adoptTree(t *testing.T, host *sim.Host, board sim.Jetson, tree string) {
	nvml, err := os.ReadFile(host.Path(board.LibraryDir() + "/libnvidia-ml.so.1"))
	rig.Check(t, err)
	for _, name := range []string{"/dev", "/usr", "/lib", "/etc/vulkan", "/etc/nv_tegra_release", sim.JetsonLists} {
		host.Remove(name)
	}
	// Both trees have /dev/nvidia0, which only that module makes.
	sim.NVIDIA{}.LoadModule(host, board.DriverVersion())
	native := strings.NewReplacer("aarch64-linux-gnu", elfinfo.Native().Triplet())
	minor := 0
	rig.Check(t, filepath.WalkDir(tree, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(file)
		switch name := native.Replace(strings.TrimPrefix(file, tree)); {
		case strings.HasPrefix(name, "/dev/"):
			minor++
			host.Node(name, spareMajor, minor)
		case entry.Name() == "libnvidia-ml.so.1":
			host.Write(name, string(nvml))
		case entry.Name() == "libcuda.so.1.1":
			host.Stub(name, "libcuda.so.1")
		default:
			host.Write(name, native.Replace(string(content)))
		}
		return err
	}))
}

const spareMajor = 240

// makeListed makes what the lists name and the host lacks. The lists do not say where a symlink leads,
// so it leads to the first listed file whose name starts with its own, or else to libcuda.
func makeListed(t *testing.T, host *sim.Host, board sim.Jetson) {
	var entries []resolve.ManifestEntry
	for _, list := range listsOf(t, host) {
		entries = append(entries, list.Entries...)
	}
	host.Symlink("usr/lib", "/lib")
	host.Symlink("nvidia", usualDir+"/tegra")
	for i, entry := range entries {
		name := path.Base(entry.Pattern)
		if _, err := os.Lstat(host.Path(entry.Pattern)); err == nil || strings.Contains(name, "*") {
			continue
		}
		switch stem, version, _ := strings.Cut(name, ".so"); {
		case entry.Type == resolve.NodeEntry:
			host.Node(entry.Pattern, spareMajor+1, i)
		case entry.Type == resolve.SymlinkEntry:
			target := board.LibraryDir() + "/libcuda.so.1.1"
			isTarget := func(e resolve.ManifestEntry) bool {
				return e.Type == resolve.FileEntry && strings.HasPrefix(path.Base(e.Pattern), name)
			}
			if at := slices.IndexFunc(entries, isTarget); at >= 0 {
				target = entries[at].Pattern
			}
			host.RelativeLink(target, entry.Pattern)
		case entry.Type == resolve.FileEntry && libraryName.MatchString(name):
			parts := strings.Split(version, ".")
			host.Stub(entry.Pattern, stem+".so"+strings.Join(parts[:min(2, len(parts))], "."))
		case entry.Type == resolve.FileEntry:
			host.Write(entry.Pattern, name+"\n")
		}
	}
}
