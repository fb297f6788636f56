package doctor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/probe"
)

func TestOnlyACauseLeadsToAReboot(t *testing.T) {
	for _, c := range []struct {
		err    error
		reboot bool
	}{
		{fmt.Errorf("the versions differ; %w", devices.UpgradePending), true},
		{fmt.Errorf("no version file; %w", devices.DriverNotLoaded), true},
		{errors.New("/opt/rebootless/libvendor.so is missing"), false},
	} {
		var e checker
		e.reportDriver("driver-files", devices.FailureOf("vendor.com/gpu", c.err))
		if fix := e.findings[0].Fixes[0].Command; (fix == "sudo reboot") != c.reboot {
			t.Errorf("%v gets the fix %s", c.err, fix)
		}
	}
}

func TestTheFixForABrokenConfigOpensTheFileWithTheMistake(t *testing.T) {
	dir := t.TempDir()
	main := filepath.Join(dir, "config.toml")
	dropIn := filepath.Join(dir, "config.d", "LATER.TOML")
	err := errors.Join(
		os.Mkdir(filepath.Dir(dropIn), 0o755),
		os.WriteFile(main, nil, 0o644),
		os.WriteFile(dropIn, []byte("typo = 1"), 0o644),
	)
	if err != nil {
		t.Fatal(err)
	}
	e := checker{Options: Options{Probe: probe.Options{ConfigFile: main}}}
	e.checkDrivers(t.Context())
	if fix := e.findings[0].Fixes[0]; fix != command("sudoedit", dropIn) {
		t.Errorf("got %+v", fix)
	}
}
