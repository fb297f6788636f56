package engines

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/davit-project/davit/cmd/davit/internal/document"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/sys/programs"
)

// Dependent is a stored container that cannot start without Davit.
type Dependent struct {
	Engine      Engine
	Name, Cause string
}

// removal is what is about to go.
type removal struct {
	// programs are parts of file names, and kinds start the names of devices.
	programs, kinds []string
}

// Dependents returns the containers of root's engines that need Davit, or only those that need it under the names
// of NVIDIA's toolkit. It passes over an engine that does not answer.
func Dependents(ctx context.Context, toolkitOnly bool) []Dependent {
	r := removal{programs: []string{"nvidia-container-"}}
	if !toolkitOnly {
		r.programs = []string{programs.Wrapper, hookcall.Program}
		for _, file := range lists.Filter(specdir.Default().Files(), specdir.File.IsOwn) {
			r.kinds = append(r.kinds, file.Spec.Kind+"=")
		}
	}
	return slices.Concat(r.ofDocker(), r.ofPodman(ctx), r.ofContainerd(ctx))
}

// takes reports whether a program goes: by its name, by what it is a symlink to, or by what it runs as a script.
func (r removal) takes(program string) bool {
	const scriptBytes = 64 << 10
	script, _ := files.Read(programs.FindAsService(program), scriptBytes)
	return mentioned(r.programs, program+" "+programs.RealName(program)+" "+string(script)) != ""
}

func mentioned(words []string, text string) string {
	word, _ := lists.Find(words, func(word string) bool { return strings.Contains(text, word) })
	return word
}

// causeIn says what of Davit's a container's stored settings name, or "".
func (r removal) causeIn(settings string) string {
	if kind := mentioned(r.kinds, settings); kind != "" {
		return "has a device of " + strings.TrimSuffix(kind, "=")
	} else if mentioned(r.programs, settings) != "" {
		return "names a program that is being removed"
	}
	return ""
}

func readJSON[T any](path string) (value T) {
	data, _ := files.Read(path, maxFileSize)
	_ = json.Unmarshal(data, &value) // what cannot be read names nothing
	return value
}

// ofDocker reads Docker's files, because asking would start a stopped daemon.
func (r removal) ofDocker() (found []Dependent) {
	file, err := readLayer(dockerFile, document.JSON)
	if err != nil {
		return nil
	}
	d := newDocker(layers{files: []*layer{file}, main: file})
	dirs, _ := filepath.Glob(cmp.Or(asString(d.get(document.Key{"data-root"})), "/var/lib/docker") + "/containers/*")
	for _, dir := range dirs {
		host := readJSON[struct {
			Runtime        string
			DeviceRequests []struct {
				Driver    string
				DeviceIDs []string
			}
		}](dir + "/hostconfig.json")
		cause := ""
		for _, request := range host.DeviceRequests {
			if request.Driver == "cdi" {
				cause = cmp.Or(cause, r.causeIn(strings.Join(request.DeviceIDs, " ")))
			} else if r.takes(programs.FindAsService(hookcall.GPUsHook)) || len(r.kinds) > 0 && programs.FindAsService(hookcall.GPUsHook) == "" {
				cause = "has --gpus"
			}
		}
		if r.takes(d.program(host.Runtime)) || host.Runtime == runtimeName && len(r.programs) > 1 {
			cause = "names the runtime " + host.Runtime
		}
		if cause != "" {
			name := strings.TrimPrefix(readJSON[struct{ Name string }](dir+"/config.v2.json").Name, "/")
			found = append(found, Dependent{Docker, cmp.Or(name, filepath.Base(dir)), cause})
		}
	}
	return found
}

// ask returns what an engine's program prints.
func ask(ctx context.Context, program string, args ...string) string {
	out, _ := programs.Output(ctx, nil, programs.Find(program), args...)
	return out
}

func (r removal) ofPodman(ctx context.Context) (found []Dependent) {
	// A podman that has never run would make its storage now.
	if !exists("/var/lib/containers/storage") {
		return nil
	}
	ids := strings.Fields(ask(ctx, "podman", "ps", "--all", "--quiet"))
	if len(ids) == 0 {
		return nil
	}
	var all []struct {
		Name, OCIRuntime string
		Config           struct{ CreateCommand []string }
	}
	_ = json.Unmarshal([]byte(ask(ctx, "podman", append([]string{"container", "inspect"}, ids...)...)), &all)
	for _, c := range all {
		command := strings.ReplaceAll(strings.Join(c.Config.CreateCommand, " "), "--gpus", hookcall.NVIDIAKind+"=")
		if cause := r.causeIn(c.OCIRuntime + " " + command); cause != "" {
			found = append(found, Dependent{Podman, c.Name, cause})
		}
	}
	return found
}

// ofContainerd leaves out Docker's containers, and those of pods, which the kubelet makes anew.
func (r removal) ofContainerd(ctx context.Context) (found []Dependent) {
	if !exists("/run/containerd/containerd.sock") {
		return nil
	}
	for _, namespace := range lists.Without(strings.Fields(ask(ctx, "ctr", "namespaces", "list", "--quiet")), []string{"moby", "k8s.io"}) {
		for name := range strings.FieldsSeq(ask(ctx, "ctr", "--namespace", namespace, "containers", "list", "--quiet")) {
			if cause := r.causeIn(ask(ctx, "ctr", "--namespace", namespace, "containers", "info", name)); cause != "" {
				found = append(found, Dependent{Containerd, namespace + "/" + name, cause})
			}
		}
	}
	return found
}
