package request

import (
	"fmt"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/text"
)

func describeLimit(limit MemoryLimit, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	amount := text.SpellBytes(limit.Bytes)
	if limit.Bytes == devices.NoLimit {
		amount = "none"
	}
	if limit.GuaranteedBytes != nil {
		amount += " with " + text.SpellBytes(*limit.GuaranteedBytes)
	}
	return fmt.Sprintf("%s by %q", amount, limit.Source)
}

func TestMemoryLimit(t *testing.T) {
	const own, limit, guarantee = "DAVIT_MEMORY_LIMIT", "NVIDIA_GPU_MEMORY_LIMIT", "NVIDIA_GPU_MEMORY_REQUEST"
	bounded := &rules.MemoryLimit{DefaultBytes: 2 << 30, MaxBytes: 4 << 30}
	for _, c := range []struct {
		env, annotation string
		allowed         *rules.MemoryLimit
		want            string
	}{
		{"", "", nil, `none by ""`},
		{limit + "= " + guarantee + "=", "", nil, `none by ""`},
		{own + "=1.5G", "", nil, `1536MiB by "` + own},
		{limit + "=100", "", nil, `100MiB by "` + limit},
		{limit + "=0", "", bounded, `0B by "` + limit},
		{guarantee + "=100", "", nil, `none with 100MiB by "` + guarantee},
		{limit + "=100 " + guarantee + "=0", "", nil, "100MiB with 0B"},
		{limit + "=100 " + guarantee + "=101", "", nil, "error: " + guarantee + ": 101MiB is over " + limit},
		{limit + "=1G", "", nil, "error: " + limit + `: "1G" is not a whole number of MiB`},
		{limit + "=17592186044416", "", nil, "error: " + limit},
		{guarantee + "=-1", "", nil, "error: " + guarantee},
		{own + "=1G " + limit + "=100", "", nil, "100MiB"},
		{own + "=1G " + limit + "=2000", "", nil, "1GiB"},
		{own + "=1G " + limit + "=100", "3G", nil, `3GiB by "davit.dev/memory-limit`},
		{"", "", bounded, `2GiB by "the memory limit in Davit's config`},
		{guarantee + "=100", "", bounded, "2GiB with 100MiB"},
		{guarantee + "=3000", "", bounded, "error: " + guarantee + ": 3000MiB is over the memory limit in Davit's config"},
		{own + "=2G", "", bounded, `2GiB by "` + own},
		{own + "=3G", "", bounded, "error: " + own + ": 3GiB is over this host's default of 2GiB"},
		{own + "=1G " + limit + "=3072", "", bounded, "error: " + limit + ": 3GiB is over this host's default"},
		{"", "4G", bounded, "4GiB"},
		{"", "5G", bounded, "error: davit.dev/memory-limit: 5GiB is over this host's ceiling of 4GiB"},
		{"", "1T", &rules.MemoryLimit{DefaultBytes: 2 << 30}, "1TiB"},
	} {
		container := Container{Env: strings.Fields(c.env), Annotations: map[string]string{memoryAnnotation: c.annotation}}
		if got := describeLimit(container.MemoryLimit("nvidia.com/gpu", c.allowed, true)); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s, %q: got %s, want %s", c.env, c.annotation, got, c.want)
		}
	}

	others := Container{Env: []string{limit + "=100", guarantee + "=much", "=5"}}
	if got := describeLimit(others.MemoryLimit("amd.com/gpu", nil, true)); got != `none by ""` {
		t.Errorf("NVIDIA's variables give another kind %s", got)
	}
	doubtful := Container{Annotations: map[string]string{memoryAnnotation: "3G"}}
	if got := describeLimit(doubtful.MemoryLimit("amd.com/gpu", bounded, false)); !strings.Contains(got, "podman 4.5") {
		t.Errorf("an annotation that may be the image's gives %s", got)
	}
}
