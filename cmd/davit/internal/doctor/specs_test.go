package doctor

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestYAMLInAJSONFileIsRenamedAndNotSetAside(t *testing.T) {
	const valid = "cdiVersion: 0.5.0\nkind: vendor.com/gpu\ndevices: [{name: a0, containerEdits: {env: [A=b]}}]"
	for content, want := range map[string]string{valid: "/card.yaml", "{": "/card.json.disabled"} {
		dir := t.TempDir()
		if err := os.WriteFile(dir+"/card.json", []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		e := checker{Options: Options{SpecDirs: []string{dir}}}
		e.checkSpecs([]specDir{readSpecDir(dir)})
		if !strings.Contains(fmt.Sprint(e.findings), dir+want) {
			t.Errorf("%q: got %+v", content, e.findings)
		}
	}
}
