package doctor

import (
	"context"

	"github.com/davit-project/davit/internal/sys/programs"
	"github.com/davit-project/davit/internal/text"
)

// checkService looks at davit.service, where systemd runs and has it.
func (c *checker) checkService(ctx context.Context) {
	const unit = "davit.service"
	if !c.system.Exists("/run/systemd/system") {
		return
	}
	shown, err := programs.Output(ctx, nil, "systemctl", "show", "--property=LoadState,ActiveState,SubState,UnitFileState", unit)
	property := text.Pairs(shown, "=")
	enable := sudo("systemctl", "enable", "--now", "davit")
	const outcome = ", so the specs do not follow the devices"
	switch {
	case err != nil || property["LoadState"] == "not-found":
	case property["LoadState"] == "masked":
		c.report(Warning, "service", unit, "it is masked"+outcome, sudo("systemctl", "unmask", "davit").then(enable))
	case property["ActiveState"] == "failed" || property["SubState"] == "auto-restart":
		c.report(Warning, "service", unit, "it has failed"+outcome,
			sudo("systemctl", "restart", "davit").withNote("journalctl -u davit has the reason"))
	case property["ActiveState"] == "inactive":
		c.report(Warning, "service", unit, "it is not running"+outcome, enable)
	case property["UnitFileState"] == "disabled":
		c.report(Warning, "service", unit, "it is disabled, so the next boot will leave no spec", enable)
	default:
		c.report(OK, "service", unit, "it is running")
	}
}
