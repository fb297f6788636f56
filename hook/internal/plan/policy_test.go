package plan

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/hook/internal/oci"
	"github.com/davit-project/davit/internal/config"
)

// oldPodman is an annotation of the podman that also gives a container its image's annotations.
const oldPodman = `"io.kubernetes.cri-o.Created": "2024-01-01T00:00:00Z"`

func plannerWithAnnotations(t *testing.T, annotations ...string) *planner {
	t.Helper()
	container, err := oci.Parse([]byte(`{"annotations": {` + strings.Join(annotations, ", ") + `}}`))
	if err != nil {
		t.Fatal(err)
	}
	return newPlanner(container, Options{})
}

func TestUnderTheStrictSettingAnAnnotationThatAnImageCouldSetIsRefused(t *testing.T) {
	for annotation, isRefused := range map[string]bool{"": false, oldPodman: true} {
		p := plannerWithAnnotations(t, annotation)
		p.policy.Requests = config.Requests{AllowVariables: new(false)}
		if err := p.permitSource("an annotation", false); (err != nil) != isRefused {
			t.Errorf("with {%s}: got %v", annotation, err)
		}
	}
}

// The config that cannot be read may be one that refuses requests.
func TestABrokenConfigPermitsNoRequest(t *testing.T) {
	p := plannerWithAnnotations(t)
	p.policy.broken = errors.New("a typo")
	for _, isVariable := range []bool{false, true} {
		if err := p.permitSource("a request", isVariable); !errors.Is(err, p.policy.broken) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAnAnnotationThatAnImageCouldSetRaisesNoLimit(t *testing.T) {
	const asks = `"davit.dev/memory-limit": "2GiB"`
	allowed := &rules.MemoryLimit{DefaultBytes: 1 << 30}
	if limit, err := plannerWithAnnotations(t, asks).memoryLimit("x.com/gpu", allowed); err != nil || limit.Bytes != 2<<30 {
		t.Errorf("the operator gets %+v, %v", limit, err)
	}
	_, err := plannerWithAnnotations(t, asks, oldPodman).memoryLimit("x.com/gpu", allowed)
	if !strings.Contains(fmt.Sprint(err), "over this host's default") {
		t.Errorf("got %v", err)
	}
}
