package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices/rules"
)

func TestLimitsGoToTheLimiterOrAreRefused(t *testing.T) {
	both := &rules.Limiter{Library: "/lib/l.so", MemoryEnv: "MEM", MemoryUnit: 1 << 20, ComputeEnv: "SM"}
	for _, c := range []struct {
		env     string
		limiter *rules.Limiter
		want    string
	}{
		{"DAVIT_MEMORY_LIMIT=2GiB DAVIT_COMPUTE_LIMIT=30% LD_PRELOAD=own.so", both,
			"[MEM=2048 SM=30 LD_PRELOAD=/lib/l.so:own.so DAVIT_MEMORY_LIMIT= DAVIT_COMPUTE_LIMIT=] <nil>"},
		{"DAVIT_MEMORY_LIMIT=2GiB MEM=100", both, "[MEM=100 "},
		{"DAVIT_MEMORY_LIMIT=2GiB MEM=0", both, "[MEM=2048 "},
		{"DAVIT_MEMORY_LIMIT=2GiB MEM=1G", both, "no number to compare it with"},
		{"OTHER=1", nil, "[] <nil>"},
		{"DAVIT_MEMORY_LIMIT=8", both, "takes no less than 1048576 bytes"},
		{"DAVIT_MEMORY_LIMIT=much", both, "is not an amount of memory"},
		{"DAVIT_COMPUTE_LIMIT=101", both, "is not a whole percentage"},
		{"DAVIT_COMPUTE_LIMIT=5", nil, `DAVIT_COMPUTE_LIMIT cannot be enforced: x.com/gpu lacks the ability "limits"`},
		{"DAVIT_COMPUTE_LIMIT=5 DAVIT_UNLIMITED=x.com/gpu=1", both, `x.com/gpu=1 lacks the ability "limits"`},
		{"DAVIT_COMPUTE_LIMIT=5", &rules.Limiter{MemoryEnv: "MEM"}, "names no compute_limit_env"},
	} {
		p, err := planLimits(c.env, nil, rules.Rules{Kind: "x.com/gpu", Limiter: c.limiter})
		if got := fmt.Sprint(p.plan.Env, err); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.env, got, c.want)
		}
	}
}
