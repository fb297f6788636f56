package request

import "testing"

func TestWants(t *testing.T) {
	const variable = "NVIDIA_DRIVER_CAPABILITIES="
	for env, want := range map[string]bool{
		"OTHER=1":                      true,
		variable:                       true,
		variable + "ALL":               true,
		variable + "utility, Video":    true,
		variable + "gpu,compute":       true,
		variable + "utility":           false,
		variable + "graphics,nonsense": false,
	} {
		if got := (Container{Env: []string{env}}).Wants("nvidia.com/gpu", []string{"compute", "video"}); got != want {
			t.Errorf("with %s, Wants is %v", env, got)
		}
	}
	if !(Container{Env: []string{variable + "utility"}}).Wants("vendor.com/gpu", []string{"compute"}) {
		t.Error("NVIDIA's variable speaks for another vendor")
	}
}
