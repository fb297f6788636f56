package config

import (
	"strings"
	"testing"
)

func FuzzParseToolkit(f *testing.F) {
	f.Add([]byte("supported-driver-capabilities = 'compute'\n[nvidia-container-runtime]\nmode = 'cdi'\n"))
	f.Add([]byte("nvidia-container-runtime.mode = \"\\u001b[2J\"\n"))
	f.Add([]byte("disable-require = 'yes'"))
	f.Fuzz(func(t *testing.T, data []byte) {
		settings, err := ParseToolkit(data)
		if err != nil {
			return
		}
		if err := settings.checkHonoured(); err != nil && strings.ContainsAny(err.Error(), "\x1b\n") {
			t.Errorf("a setting is not quoted: %q", err)
		}
	})
}
