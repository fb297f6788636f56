package allocation

import (
	"encoding/json"
	"strings"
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
	if n.PodmanDir == "" {
		return n
	}
	// The second file has the containers that are removed when they end.
	for _, file := range []string{"containers.json", "volatile-containers.json"} {
		var podman []struct {
			ID    string
			Names []string
		}
		decodeFile(n.PodmanDir+"/"+file, &podman)
		for _, container := range podman {
			if container.ID == id && len(container.Names) > 0 {
				n.Name = container.Names[0]
			}
		}
	}
	return n
}

func decodeFile[T any](path string, value *T) bool {
	data, err := readPlain(path, maxEngineFileBytes)
	return err == nil && json.Unmarshal(data, value) == nil
}
