package drivers

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/peer"
	"github.com/davit-project/davit/tests/rig"
)

// exception is a path of the toolkit's container that Davit's lacks, or has with other content, on purpose.
type exception struct {
	// pattern is a regular expression for the whole path.
	pattern string
	// name stands for it in docs/vendors/nvidia.md.
	name   string
	reason string
}

var exceptions = []exception{
	{`/etc/ld\.so\.conf\.d/.*-nvcr-.*\.conf`, "/etc/ld.so.conf.d", "The toolkit's files there have random names."},
	{`/run/nvidia-container-devices/.*`, "nvidia-container-devices", "It is a note to the toolkit's own wrapper."},
	{`/etc/nvidia/.*/10-container\.conf`, "10-container.conf", "Each tool writes this profile in its own words."},
}

// reached is what a path leads to in a container.
type reached struct {
	id fileID
	// content is a small file's hash, or a device node's numbers. It is empty for others.
	content string
}

func (r reached) same(other reached) bool {
	return r.id == other.id || r.content != "" && r.content == other.content
}

// view maps paths to what they lead to. A name in the loader's cache has the path "ld.so.cache:NAME".
type view map[string]reached

// listFiles prints a line of tab-separated fields for each thing that look needs.
const listFiles = `
cached() { ldconfig -p | sed -n 's/^\t\([^ ]*\) .* => /cache\t\1\t/p' | sort -s -u -k 2,2; }
everything() { find / \( -path /proc -o -path /sys -o -path /dev/pts \) -prune -o "$@" -print; }
{ everything ! -type d; cached | cut -f 3; } |
	xargs -d '\n' stat --dereference --printf='file\t%n\t%d:%i\t%F\t%t:%T\n' 2>/dev/null || true
everything -path '*nvidia*.*' -xtype f ! -name '*.so*' ! -name '*.bin' |
	xargs -r -d '\n' md5sum | sed 's/\(.*\)  \(.*\)/hash\t\2\t\1/'
cached`

// look lists what a container reaches, as its own processes see it. A dangling link is left out.
func (h *host) look(s setting, flags ...string) view {
	h.t.Helper()
	seen := view{}
	listing := h.run(h.root("images/"+s.image), listFiles, s.flags(flags...)...).Want(h.t, 0)
	for line := range strings.Lines(listing.Stdout) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		name, value := fields[1], fields[2]
		switch fields[0] {
		case "file":
			file := reached{id: fileID(value)}
			if fields[3] == "character special file" {
				file.content = fields[4]
			}
			seen[name] = file
		case "hash":
			seen[name] = reached{id: seen[name].id, content: value}
		case "cache":
			if file, ok := seen[value]; ok {
				seen["ld.so.cache:"+name] = file
			}
		}
	}
	// The loader's cache says /lib, which is a link to /usr/lib.
	maps.DeleteFunc(seen, func(name string, _ reached) bool { return strings.HasPrefix(name, "/lib/") })
	return seen
}

// driverPaths returns what the toolkit gives, for each setting: all that a container without a device lacks.
func (h *host) driverPaths(settings []setting) map[setting]view {
	h.t.Helper()
	h.discover(peer.GenerateForThisHost("/run/cdi")...).Want(h.t, 0)
	defer h.must("rm", "/run/cdi/nvidia.yaml")
	given := map[setting]view{}
	for _, s := range settings {
		bare := h.look(s)
		given[s] = h.look(s, "--runtime=runc", gpu0)
		// The loader's cache can have a new name for one of the image's own files, too.
		own := map[fileID]bool{}
		for name := range bare {
			own[given[s][name].id] = true
		}
		maps.DeleteFunc(given[s], func(_ string, file reached) bool { return own[file.id] })
	}
	return given
}

func TestEveryPathOfTheToolkitReachesTheSameFile(t *testing.T) {
	t.Parallel()
	need.Tool(t, "peer/nvidia-ctk")
	var used, finished sync.Map
	t.Cleanup(func() {
		for _, name := range nvidiaHosts {
			if _, ok := finished.Load(name); !ok {
				return
			}
		}
		for _, e := range exceptions {
			if _, ok := used.Load(e); !ok {
				t.Errorf("the exception for %s is no longer needed", e.name)
			}
		}
	})
	for _, hostName := range nvidiaHosts {
		t.Run(hostName, func(t *testing.T) {
			t.Parallel()
			h := newNVIDIAHost(t, hostName)
			settings := settingsFor(hostName)
			// The host is an overlay, on which a file gets another ID with the hard link that keeps it.
			h.generate("--output-dir=/run/unused")
			given := h.driverPaths(settings)
			h.generate()
			for _, s := range settings {
				for _, e := range compareViews(t, s, given[s], h.look(s, gpu0)) {
					used.Store(e, true)
				}
			}
			finished.Store(hostName, true)
		})
	}
}

// compareViews fails the test for each difference that is no exception, and returns the exceptions that it met.
func compareViews(t *testing.T, s setting, toolkit, davit view) (met []exception) {
	t.Helper()
	paths := slices.Sorted(maps.Keys(toolkit))
	if len(paths) < 100 {
		t.Fatalf("%s: the toolkit gives only %d paths: %q", s, len(paths), paths)
	}
	t.Logf("%s: comparing %d paths", s, len(paths))
	var faults []string
	for _, name := range paths {
		got, present := davit[name]
		if got.same(toolkit[name]) {
			continue
		}
		excepted := slices.IndexFunc(exceptions, func(e exception) bool {
			return regexp.MustCompile("^(" + e.pattern + ")$").MatchString(name)
		})
		switch {
		case excepted >= 0:
			met = append(met, exceptions[excepted])
		case present:
			faults = append(faults, "another file: "+name)
		default:
			faults = append(faults, "missing: "+name)
		}
	}
	if len(faults) > 0 {
		t.Errorf("%s: %d paths differ from the toolkit's:\n%s", s, len(faults), strings.Join(faults, "\n"))
	}
	return met
}

func TestDocsNameEachException(t *testing.T) {
	docs, err := os.ReadFile("../../docs/vendors/nvidia.md")
	rig.Check(t, err)
	for _, e := range exceptions {
		if !strings.Contains(string(docs), e.name) {
			t.Errorf("docs/vendors/nvidia.md does not name %s: %s", e.name, e.reason)
		}
	}
}
