package allocation

import (
	"cmp"
	"encoding/json"
	"strings"
	"sync"
)

// maxEngineFileBytes is above podman's list of ten thousand containers.
const maxEngineFileBytes = 16 << 20

// Names are what people call a container.
type Names struct {
	Name      string `json:"name,omitempty"`
	Pod       string `json:"pod,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// Docker and podman tell a hook no name, so the entry says where they keep it. Reading their files, unlike asking
	// them, works while they hang, and starts no daemon. DockerDir is the container's own, and PodmanDir that of all.
	DockerDir string `json:"dockerDir,omitempty"`
	PodmanDir string `json:"podmanDir,omitempty"`

	podman func() map[string]string
}

// resolve adds the name that the engine has for a container now, if this user may read the engine's files.
func (n Names) resolve(id string) Names {
	if n.DockerDir != "" {
		var docker struct {
			ID, Name string
		}
		if decodeFile(n.DockerDir+"/config.v2.json", &docker) && docker.ID == id {
			n.Name = strings.TrimPrefix(docker.Name, "/")
		}
	}
	if n.podman != nil {
		n.Name = n.podman()[id]
	}
	return n
}

// sharePodmanLists has the entries of one reading of the record read each of podman's lists at most once.
func sharePodmanLists(entries []Entry) {
	readers := map[string]func() map[string]string{}
	for i, e := range entries {
		if dir := e.Names.PodmanDir; dir != "" && readers[dir] == nil {
			readers[dir] = sync.OnceValue(func() map[string]string { return podmanNames(dir) })
		}
		entries[i].Names.podman = readers[e.Names.PodmanDir]
	}
}

// podmanNames returns the name of each container, by its ID.
func podmanNames(dir string) map[string]string {
	names := map[string]string{}
	// The second file has the containers that are removed when they end.
	for _, file := range []string{"containers.json", "volatile-containers.json"} {
		var containers []struct {
			ID    string
			Names []string
		}
		decodeFile(dir+"/"+file, &containers)
		for _, container := range containers {
			names[container.ID] = cmp.Or(container.Names...)
		}
	}
	return names
}

func decodeFile[T any](path string, value *T) bool {
	data, err := readPlain(path, maxEngineFileBytes)
	return err == nil && json.Unmarshal(data, value) == nil
}
