package oci

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
)

func FuzzState(f *testing.F) {
	f.Add(`{"id": "a", "pid": 7, "bundle": "/run/a", "root": "rootfs"}`)
	f.Add(`{"bundle": "relative"}`)
	f.Add(`null`)
	f.Fuzz(func(t *testing.T, input string) {
		state, err := ReadState(strings.NewReader(input))
		if err != nil {
			return
		}
		// A relative root would be looked up from wherever the runtime started the hook.
		if root := state.RootPath(state.Root); !filepath.IsAbs(root) {
			t.Errorf("the root is %q", root)
		}
		encoded, _ := json.Marshal(state)
		if again, err := ReadState(bytes.NewReader(encoded)); err != nil || again.Bundle != state.Bundle || again.ID != state.ID {
			t.Errorf("%+v is read again as %+v, %v", state, again, err)
		}
	})
}
