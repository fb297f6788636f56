package config

import (
	"reflect"
	"strings"
	"testing"
)

func TestMatchersAreTakenAsPeopleTypeThem(t *testing.T) {
	c, err := parse("a.toml", []byte(`[[declared]]
kind = "vendor.com/npu"
Drivers = [" newcomer "]
classes = ["accel/accel[!c]*"]
PCI_IDS = ["0x1F00:0x00AB", " 1f00:* "]
modules = ["new-comer"]
uuid = " {device/serial} "`))
	if err != nil {
		t.Fatal(err)
	}
	got := c.Declared[0]
	want := Matchers{[]string{"newcomer"}, []string{"accel/accel[^c]*"}, []string{"1f00:00ab", "1f00:*"}}
	if !reflect.DeepEqual(got.Matchers, want) || got.Modules[0] != "new_comer" || got.UUID != "{device/serial}" {
		t.Errorf("got %+v", got)
	}
}

func TestMistakesInASysfsBlock(t *testing.T) {
	const found = "classes = ['accel']\n"
	for keys, want := range map[string]string{
		"":                                    ":1: [[declared]] needs nodes",
		"pci_ids = ['1f00']":                  `:3: "1f00" is not a PCI ID`,
		"pci_ids = ['1f00:12345']":            "is not a PCI ID",
		"classes = ['/sys/class/accel']":      "is not a class",
		"classes = ['../bus']":                "is not a class",
		"drivers = ['pci/x']":                 "is not a driver's name",
		"nodes = ['/dev/a']\nuuid = '{a}'":    ":4: uuid is for devices that are found in sysfs",
		found + "uuid = '{../../secret}'":     ":4: \"{../../secret}\" has a wrong placeholder",
		found + "model = '{name'":             "has a wrong placeholder",
		found + "links = '{peers}'":           "links and fabric go together",
		found + "optional_files = ['etc/a']":  "absolute",
		found + "status = '{status}'":         "status and healthy go together",
		found + "more_nodes = ['a{number}']":  "is not an absolute path",
		found + "list_env = {'A B' = '{x1}'}": "is not a variable's name",
	} {
		_, err := parse("a.toml", []byte("[[declared]]\nkind = 'vendor.com/npu'\n"+keys))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", keys, err, want)
		}
	}
}

func TestSysfsTextIsWholeOrEmpty(t *testing.T) {
	values := map[string]string{"number": "3", "device/name": "{number}"}
	for text, want := range map[SysfsText]string{
		"Edge TPU": "Edge TPU", "/dev/a{number}": "/dev/a3", "{device/name}-{number}": "{number}-3", "rev {missing}": "",
	} {
		if got := text.Expand(func(name string) string { return values[name] }); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
