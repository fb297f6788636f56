package request

import "testing"

func TestAskingForAllManifests(t *testing.T) {
	for _, c := range []struct {
		value        string
		strict, want bool
	}{
		{"csv-mounts=all", false, true},
		{` "CSV-Mounts=All"` + "\r", false, true},
		{"", false, false},
		{"csv-mounts=some", false, false},
		{"csv-mounts=all", true, false},
	} {
		container := Container{GPUsFlag: true, Env: []string{"NVIDIA_VISIBLE_DEVICES=0", manifestsVariable + "=" + c.value}}
		host := fakeHost()
		host.Strict = c.strict
		all, err := read(container, host)
		if err != nil || all[0].AllManifests != c.want || len(all[0].Optional) > 0 != c.want {
			t.Errorf("%+v: got %+v, %v", c, all, err)
		}
	}
}
