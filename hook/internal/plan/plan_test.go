package plan

import (
	"testing"

	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/request"
)

func TestWhoMayAskForDevices(t *testing.T) {
	const (
		plain    = `{}`
		pod      = `{"annotations": {"io.kubernetes.cri.container-type": "container"}}`
		podman   = `{"annotations": {"io.kubernetes.cri-o.TTY": "false", "io.container.manager": "libpod"}}`
		pretends = `{"process": {"env": ["KUBERNETES_SERVICE_HOST=x"]}}`
	)
	onlyPods := config.Requests{Allow: new(false), AllowInKubernetes: new(true)}
	for _, c := range []struct {
		container string
		policy    config.Requests
		allowed   bool
	}{
		{plain, config.Requests{}, true}, {podman, config.Requests{}, true}, {pod, config.Requests{}, false}, {pretends, config.Requests{}, false},
		{plain, onlyPods, false}, {pod, onlyPods, true}, {pretends, onlyPods, false},
	} {
		container, err := oci.Parse([]byte(c.container))
		if err != nil {
			t.Fatal(err)
		}
		if err := (&planner{Container: container, policy: policy{Requests: c.policy}}).permit(request.Request{}); (err == nil) != c.allowed {
			t.Errorf("%s under %+v: got %v", c.container, c.policy, err)
		}
	}
}
