// Package ociconfig reads a container's OCI state and config. It works out what the container's requests
// add to it, from the same specs that CDI engines read, and writes that into the config.
package ociconfig

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	oci "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/davit-project/davit/internal/request"
	"github.com/davit-project/davit/internal/spec/envlist"
	"github.com/davit-project/davit/internal/spec/hookcall"
)

// Container is the part of an OCI config that injection looks at.
type Container struct {
	Root    oci.Root `json:"root"`
	Process struct {
		Env          []string `json:"env"`
		User         oci.User `json:"user"`
		Capabilities struct {
			Bounding []string `json:"bounding"`
		} `json:"capabilities"`
	} `json:"process"`
	Annotations map[string]string     `json:"annotations"`
	Mounts      []oci.Mount           `json:"mounts"`
	Hooks       map[string][]oci.Hook `json:"hooks"`
	Linux       struct {
		Devices     []oci.LinuxDevice    `json:"devices"`
		Namespaces  []oci.LinuxNamespace `json:"namespaces"`
		CgroupsPath string               `json:"cgroupsPath"`
		MountLabel  string               `json:"mountLabel"`
	} `json:"linux"`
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
	return c, nil
}

const (
	createContainer = "createContainer"
	prestart        = "prestart"
)

// Asking returns what the container's requests are read from.
func (c *Container) Asking() request.Container {
	// podman and CRI-O name themselves. They run the hook of --gpus for any container, if a hooks folder has it.
	isDocker := c.Annotations["io.container.manager"] == ""
	return request.Container{
		Env: c.Process.Env, Annotations: c.Annotations,
		GPUsFlag: isDocker && slices.ContainsFunc(c.Hooks[prestart], isGPUsHook),
	}
}

func isGPUsHook(hook oci.Hook) bool { return filepath.Base(hook.Path) == hookcall.GPUsHook }

// calls returns the runs of Davit's hook that the config already has.
func (c *Container) calls() []hookcall.Call {
	var calls []hookcall.Call
	for _, hook := range c.Hooks[createContainer] {
		if hookcall.Is(hook.Args) {
			call, _ := hookcall.Parse(hook.Args) // the hook itself reports rules that it cannot read
			calls = append(calls, call)
		}
	}
	return calls
}

// paths are those that have a node or a mount.
func (c *Container) paths() map[string]bool {
	paths := map[string]bool{}
	for _, device := range c.Linux.Devices {
		paths[device.Path] = true
	}
	for _, mount := range c.Mounts {
		paths[mount.Destination] = true
	}
	return paths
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
	isUser := func(n oci.LinuxNamespace) bool { return n.Type == oci.UserNamespace }
	return slices.ContainsFunc(c.Linux.Namespaces, isUser)
}

// imageMayAnnotate reports whether the engine is podman 4.3 or older, which gives a container its image's
// annotations. It always sets one of CRI-O's, though the container is not in a pod's cgroup.
func (c *Container) imageMayAnnotate() bool {
	return c.Annotations["io.kubernetes.cri-o.Created"] != "" && !c.inPodsCgroup()
}

func (c *Container) inPodsCgroup() bool { return strings.Contains(c.Linux.CgroupsPath, "kubepods") }

// inKubernetes goes by what containerd, CRI-O and cri-dockerd set, which no variable can add or take away.
// podman sets other annotations that start with io.kubernetes.
func (c *Container) inKubernetes() bool {
	return c.Annotations["io.kubernetes.cri.container-type"] != "" ||
		c.Annotations["io.kubernetes.pod.namespace"] != "" ||
		c.Annotations["io.container.manager"] == "cri-o" || c.inPodsCgroup()
}

// mayBeInKubernetes also goes by a variable, which an image can set. So it only ever adds a refusal.
func (c *Container) mayBeInKubernetes() bool {
	_, hasService := envlist.Lookup(c.Process.Env, "KUBERNETES_SERVICE_HOST")
	return hasService || c.inKubernetes()
}
