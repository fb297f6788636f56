// Package oci is the hook's side of the OCI runtime: a container's state and config, edits to that config,
// the runtime's command line, and the way by which an error reaches the engine.
package oci

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/request"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/spec/hookcall"
)

// Container is the part of an OCI config that injection looks at.
type Container struct {
	Root    ocispec.Root `json:"root"`
	Process struct {
		Env          []string     `json:"env"`
		User         ocispec.User `json:"user"`
		Capabilities struct {
			Bounding []string `json:"bounding"`
		} `json:"capabilities"`
	} `json:"process"`
	Annotations map[string]string         `json:"annotations"`
	Mounts      []ocispec.Mount           `json:"mounts"`
	Hooks       map[string][]ocispec.Hook `json:"hooks"`
	Linux       struct {
		Devices     []ocispec.LinuxDevice    `json:"devices"`
		Namespaces  []ocispec.LinuxNamespace `json:"namespaces"`
		CgroupsPath string                   `json:"cgroupsPath"`
		MountLabel  string                   `json:"mountLabel"`
	} `json:"linux"`

	// ByCLI marks one that has no config, and whose Env stands for the flags of nvidia-container-cli.
	// Only such a one has a Name.
	ByCLI bool   `json:"-"`
	Name  string `json:"-"`
	// Calls are those of Hooks that run Davit, in the order in which the runtime runs them.
	Calls []Call `json:"-"`
}

// Call is one of a config's hooks, decoded.
type Call struct {
	hookcall.Call
	// Err is why its arguments cannot be read. The hook itself reports that when it runs.
	Err error
	// stage and index are its place in Hooks.
	stage string
	index int
}

// Parse reads an OCI config.
func Parse(config []byte) (*Container, error) {
	var c *Container
	err := json.Unmarshal(config, &c)
	if err == nil && c == nil {
		err = errors.New("it is null")
	}
	if err != nil {
		return nil, fmt.Errorf("the container's OCI config cannot be read: %w", err)
	}
	for _, stage := range []string{"createRuntime", "createContainer", "poststop"} {
		for i, hook := range c.Hooks[stage] {
			if call, err := hookcall.Decode(hook.Args); call != (hookcall.Call{}) {
				c.Calls = append(c.Calls, Call{call, err, stage, i})
			}
		}
	}
	return c, nil
}

// Decode is hookcall.Decode, without the work where the config has a hook with these arguments. c may be nil.
func (c *Container) Decode(args []string) (hookcall.Call, error) {
	if c != nil {
		for _, call := range c.Calls {
			if slices.Equal(c.Hooks[call.stage][call.index].Args, args) {
				return call.Call, call.Err
			}
		}
	}
	return hookcall.Decode(args)
}

// Drivers returns the config's hooks that give it a driver.
func (c *Container) Drivers() (drivers []*hookcall.Apply) {
	for _, call := range c.Calls {
		if call.Apply != nil {
			drivers = append(drivers, call.Apply)
		}
	}
	return drivers
}

const prestart = "prestart"

// Asking returns what the container's requests are read from.
func (c *Container) Asking() request.Container {
	// podman and CRI-O name themselves. They run the hook of --gpus for any container, if a hooks directory has it.
	isDocker := c.Annotations["io.container.manager"] == ""
	return request.Container{
		Env: c.Process.Env, Annotations: c.Annotations, ByCLI: c.ByCLI, IsDockers: isDocker && !c.ByCLI,
		GPUsFlag: isDocker && slices.ContainsFunc(c.Hooks[prestart], isGPUsHook),
		Granted:  lists.Map(c.Drivers(), (*hookcall.Apply).Kind),
	}
}

func isGPUsHook(hook ocispec.Hook) bool { return filepath.Base(hook.Path) == hookcall.GPUsHook }

// Paths returns those that have a node or a mount.
func (c *Container) Paths() map[string]bool {
	paths := map[string]bool{}
	for _, device := range c.Linux.Devices {
		paths[device.Path] = true
	}
	for _, mount := range c.Mounts {
		paths[mount.Destination] = true
	}
	return paths
}

// NodePaths returns the paths at which the container has a device node. An image can ask for a volume at any path,
// so a mount counts only if it is of a node. Of the mounts, it looks only at those among some paths.
func (c *Container) NodePaths(among []string) map[string]bool {
	paths := map[string]bool{}
	for _, device := range c.Linux.Devices {
		paths[device.Path] = true
	}
	for _, mount := range c.Mounts {
		if slices.Contains(among, mount.Destination) {
			info, err := os.Stat(mount.Source)
			paths[mount.Destination] = paths[mount.Destination] || err == nil && info.Mode()&fs.ModeDevice != 0
		}
	}
	return paths
}

// Node returns the device node that the config has at a path.
func (c *Container) Node(path string) (Node, bool) {
	d, found := lists.Find(c.Linux.Devices, func(d ocispec.LinuxDevice) bool { return d.Path == path })
	return Node{Path: path, Type: NodeType(d.Type), Major: uint32(d.Major), Minor: uint32(d.Minor), Access: "rwm"}, found
}

// NullMounts returns the names below a directory at which /dev/null is mounted.
func (c *Container) NullMounts(dir string) (names []string) {
	for _, mount := range c.Mounts {
		if name, isBelow := strings.CutPrefix(path.Clean(mount.Destination), dir+"/"); isBelow && path.Clean(mount.Source) == os.DevNull {
			names = append(names, name)
		}
	}
	return names
}

// IsBuildStep reports whether BuildKit runs the container, which it does in a cgroup of its name.
func (c *Container) IsBuildStep() bool {
	return slices.Contains(strings.FieldsFunc(c.Linux.CgroupsPath, func(r rune) bool { return r == '/' || r == ':' }), "buildkit") ||
		strings.Contains(c.Root.Path, "/buildkit/executor/")
}

// HasOwnDev reports whether /dev is a tmpfs that the runtime made, as it nearly always is.
func (c *Container) HasOwnDev() (own bool) {
	for _, mount := range c.Mounts {
		if filepath.Clean(mount.Destination) == "/dev" {
			own = mount.Type == "tmpfs"
		}
	}
	return own
}

// HasUserNamespace reports whether the container gets or joins one.
func (c *Container) HasUserNamespace() bool {
	isUser := func(n ocispec.LinuxNamespace) bool { return n.Type == ocispec.UserNamespace }
	return slices.ContainsFunc(c.Linux.Namespaces, isUser)
}

// ImageMayAnnotate reports whether the engine is podman 4.3 or older, which gives a container its image's
// annotations. It always sets one of CRI-O's, though the container is not in a pod's cgroup.
func (c *Container) ImageMayAnnotate() bool {
	return c.Annotations["io.kubernetes.cri-o.Created"] != "" && !c.inPodsCgroup()
}

func (c *Container) inPodsCgroup() bool { return strings.Contains(c.Linux.CgroupsPath, "kubepods") }

// InKubernetes goes by what containerd, CRI-O and cri-dockerd set, which no variable can add or take away.
// podman sets other annotations that start with io.kubernetes.
func (c *Container) InKubernetes() bool {
	return c.Annotations["io.kubernetes.cri.container-type"] != "" ||
		c.Annotations["io.kubernetes.pod.namespace"] != "" ||
		c.Annotations["io.container.manager"] == "cri-o" || c.inPodsCgroup()
}

// MayBeInKubernetes also goes by a variable, which an image can set. So it only ever adds a refusal.
func (c *Container) MayBeInKubernetes() bool {
	_, hasService := envlist.Lookup(c.Process.Env, "KUBERNETES_SERVICE_HOST")
	return hasService || c.InKubernetes()
}

// IsAdmin goes by the bounding set, which a container's user does not change, and its image cannot.
func (c *Container) IsAdmin() bool {
	return slices.Contains(c.Process.Capabilities.Bounding, "CAP_SYS_ADMIN")
}

// ListTokens returns the names of the mounts that stand for the container's devices with list variables.
// An image can set any variable, so only these mounts show which markers are a spec's.
func (c *Container) ListTokens() []string {
	var tokens []string
	for _, mount := range c.Mounts {
		if token, is := envlist.TokenOf(mount.Destination, mount.Options); is {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

// Scope returns the systemd scope that the runtime has had made for the container with this ID, if a cgroup is that
// or lies below it, as with crun. Otherwise it returns "".
func (c *Container) Scope(id, cgroup string) string {
	// With systemd as the cgroup driver, cgroupsPath is slice:prefix:name. Without one, runtimes take the ID for the name.
	if parts := strings.Split(c.Linux.CgroupsPath, ":"); len(parts) == 3 {
		id = parts[2]
	}
	for ; len(cgroup) > 1; cgroup = path.Dir(cgroup) {
		if name := path.Base(cgroup); name == id+".scope" || strings.HasSuffix(name, "-"+id+".scope") {
			return cgroup
		}
	}
	return ""
}
