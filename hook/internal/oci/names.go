package oci

import (
	"cmp"
	"path/filepath"
	"strings"

	ocispec "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/state/allocation"
	"github.com/davit-project/davit/internal/sys/procs"
)

// Names returns what the engine calls the container, or where it keeps that.
func (c *Container) Names(s State) allocation.Names {
	first := func(keys ...string) string {
		return cmp.Or(lists.Map(keys, func(key string) string { return c.Annotations[key] })...)
	}
	switch {
	case c.Annotations["io.container.manager"] == "libpod":
		// The bundle is DIR/ID/userdata.
		return allocation.Names{PodmanDir: filepath.Dir(filepath.Dir(s.Bundle))}
	case c.InKubernetes():
		// containerd's annotations, and then CRI-O's.
		return allocation.Names{
			Name:      first("io.kubernetes.cri.container-name", "io.kubernetes.container.name"),
			Pod:       first("io.kubernetes.cri.sandbox-name", "io.kubernetes.pod.name"),
			Namespace: first("io.kubernetes.cri.sandbox-namespace", "io.kubernetes.pod.namespace"),
			DockerDir: c.dockerDir(s.ID),
		}
	default:
		return allocation.Names{Name: cmp.Or(c.Name, first("nerdctl/name")), DockerDir: c.dockerDir(s.ID)}
	}
}

// dockerDir finds Docker's directory for the container by the files that Docker mounts from there.
func (c *Container) dockerDir(id string) string {
	for _, mount := range c.Mounts {
		if dir := filepath.Dir(mount.Source); strings.HasSuffix(dir, "/containers/"+id) {
			return dir
		}
	}
	return ""
}

// PodmanID returns the container's ID for podman's precreate hook, which gets no state. It is "" if nothing shows it.
func (c *Container) PodmanID() string {
	marker, _ := lists.Find(c.Mounts, func(m ocispec.Mount) bool { return m.Destination == "/run/.containerenv" })
	return cmp.Or(procs.ContainerIn(c.Linux.CgroupsPath), procs.ContainerIn(marker.Source))
}
