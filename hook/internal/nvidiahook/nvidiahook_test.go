package nvidiahook

import (
	"errors"
	"strings"
	"testing"

	"github.com/davit-project/davit/internal/spec/hookcall"
)

func TestOnlyAnUnknownHookPassesWithoutAContainer(t *testing.T) {
	if err := Run([]string{"a-newer-hook"}, strings.NewReader("")); err != nil {
		t.Errorf("an unknown hook: %v", err)
	}
	for name := range hooks {
		if err := Run([]string{name}, strings.NewReader("")); err == nil || !strings.Contains(err.Error(), "state") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestWrongArgumentsAreRefusedBeforeAnythingIsChanged(t *testing.T) {
	for _, args := range [][]string{
		{"create-symlinks", "--link", "a"},
		{"create-symlinks", "--link", "::b"},
		{"create-symlinks", "--link", "a::b", "--unknown"},
		{"chmod", "--path", "/dev/dri"},
		{"chmod", "--path", "/dev/dri", "--mode", "4755"},
	} {
		if err := hooks[args[0]](args[1:], container{}); !errors.Is(err, hookcall.ErrUsage) {
			t.Errorf("%q: %v", args, err)
		}
	}
}
