package sim

import (
	"os"
	"strings"
)

// attribute is a sysfs file that the kernel acts on.
type attribute struct {
	name, value string
	act         func(value string)
}

// onWrite runs act with the file's value, now and whenever Settle finds another.
func (h *Host) onWrite(name string, act func(value string)) {
	h.attributes = append(h.attributes, &attribute{name: name, act: act})
	h.Settle()
}

// Settle does what the kernel would have done on the writes to sysfs since the last call.
func (h *Host) Settle() {
	for _, a := range h.attributes {
		content, _ := os.ReadFile(h.Path(a.name))
		if value := strings.TrimSpace(string(content)); value != "" && value != a.value {
			a.value = value
			a.act(value)
		}
	}
}
