package nvidia

import (
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
)

func TestATemplateIsJudgedByItsName(t *testing.T) {
	for mebibytes, templates := range map[uint64]map[string]bool{
		24576:  {"1g.6gb": true, "2g.12gb+me": true, "4g.24gb": true, "1g.5gb": false},
		40960:  {"1g.5gb": true, "1g.10gb": true, "7g.40gb": true, "3g.10gb": false, "7g.80gb": false},
		81559:  {"1G.10GB": true, "3g.40gb": true, "1g.10g": false, "1g.1gb": false, "1g10gb": false, "1g.10gb+em": false},
		143771: {"1g.18gb": true, "1g.35gb": true, "3g.71gb": true, "7g.141gb": true, "1g.10gb": false},
	} {
		for template, possible := range templates {
			guess, err := new(backend).GuessTemplate(devices.Device{MemoryBytes: mebibytes << 20}, template)
			if (err == nil) != possible || possible && guess.Name != strings.ToLower(template) {
				t.Errorf("%s of %d MiB: got %q, %v", template, mebibytes, guess.Name, err)
			}
		}
	}
}
