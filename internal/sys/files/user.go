package files

import (
	"path/filepath"
	"strings"
)

// UserStateDir returns where Davit keeps the records of the user with this environment, or "" if it does not tell.
func UserStateDir(env []string) string {
	var home string
	for _, pair := range env {
		switch name, dir, _ := strings.Cut(pair, "="); {
		case name == "XDG_STATE_HOME" && filepath.IsAbs(dir):
			return filepath.Join(dir, "davit")
		case name == "HOME" && dir != "":
			home = filepath.Join(dir, ".local/state/davit")
		}
	}
	return home
}
