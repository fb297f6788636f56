package hook

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestPrecreateLogsWhatItAdds(t *testing.T) {
	dir := t.TempDir()
	const spec = `{"kind": "x.com/gpu", "devices": [{"name": "a", "containerEdits": {"env": ["X=1"]}}]}`
	err := errors.Join(os.WriteFile(dir+"/x.json", []byte(spec), 0o644),
		os.WriteFile(dir+"/config.toml", fmt.Appendf(nil, "[requests]\nlog_file = %q", dir+"/log"), 0o644))
	if err != nil {
		t.Fatal(err)
	}
	var edited strings.Builder
	config := strings.NewReader(`{"root": {"path": "/a\nb"}, "process": {"env": ["DAVIT_DEVICES=x.com/gpu=a"]}}`)
	err = precreate([]string{"--config", dir + "/config.toml", "--spec-dir", dir}, config, &edited)
	if err != nil || !strings.Contains(edited.String(), `"X=1"`) {
		t.Errorf("got %s, %v", &edited, err)
	}
	if log, _ := os.ReadFile(dir + "/log"); !strings.HasSuffix(string(log), ` mode=precreate root="/a\nb" devices=x.com/gpu=a`+"\n") {
		t.Errorf("the log has %q", log)
	}
}
