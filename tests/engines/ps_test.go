package engines

import (
	"errors"
	"fmt"
	"testing"

	"github.com/davit-project/davit/tests/daemons"
	"github.com/davit-project/davit/tests/rig"
)

func TestPsNamesDockersContainers(t *testing.T) {
	t.Parallel()
	d := daemons.NewDocker(t)
	r := rig.On(t, d.Machine, twoKinds()).Generate()
	r.Must(rig.Bin(t, "davit"), "configure", "docker", "--wrapper")
	d.Start()
	id, err := d.Run("--detach", "--name=web", "--env=NVIDIA_VISIBLE_DEVICES=0", d.Import(image(t)), "sleep", "600")
	rig.Check(t, err)
	r.Davit("ps").Want(t, 0, id[:12]+"  web ")
	r.Must("docker", "rename", "web", "renamed")
	r.Davit("ps").Want(t, 0, id[:12]+"  renamed ")
}

func TestPsNamesPods(t *testing.T) {
	t.Parallel()
	c := daemons.NewContainerd(t, 3)
	r := rig.On(t, c.Machine, twoKinds()).Generate()
	c.Start()
	root := image(t)
	ended := make(chan error)
	pod := daemons.Pod{Image: c.Import(root), CDIDevices: []string{"nvidia.com/gpu=0"}, Command: []string{"sleep", "600"}}
	go func() {
		_, err := c.Run(pod)
		ended <- err
	}()
	type container struct {
		Name, Pod, Namespace string
		PID                  int
	}
	var listed []container
	r.Eventually(func() error {
		if listed = rig.JSON[struct{ Containers []container }](t, r.Davit("ps", "--json")).Containers; len(listed) == 0 {
			return errors.New("no container is listed")
		}
		return nil
	})
	if got := listed[0]; got.Name != "main" || got.Pod != "pod1" || got.Namespace != "test" {
		t.Errorf("got %+v", got)
	}
	r.Must("sh", "-c", "kill -9 $0", fmt.Sprint(listed[0].PID))
	<-ended
}
