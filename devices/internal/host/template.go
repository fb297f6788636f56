package host

import "github.com/davit-project/davit/devices"

// TemplateSpeller is a back end whose driver may list no templates, but whose templates' names follow a rule.
type TemplateSpeller interface {
	// SpellTemplate returns the name as the driver spells it, or says why the device cannot have such a template.
	SpellTemplate(parent devices.Device, template string) (string, error)
}
