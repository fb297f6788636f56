package probe

import (
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/tests/sim"
)

// seen is a card as a back end reports it: "NAME UUID BUS", with - for what is not known, and maybe "lost" or "withheld".
func seen(spelled string) devices.Device {
	words := strings.Fields(spelled)
	d := devices.Device{Name: words[0], UUID: strings.Trim(words[1], "-")}
	if words[2] != "-" {
		d.PCI = &devices.PCI{Address: "0000:" + words[2] + ":00.0"}
	}
	if len(words) > 3 {
		d.Health = map[string]*devices.Health{"lost": host.Lost("it is gone"), "withheld": host.Withheld("no node")}[words[3]]
	}
	return d
}

// bus makes a sysfs with a function for each "BUS" or "BUS FILE=CONTENT". Each has a driver, unless FILE is "unbound".
// "PATH=CONTENT" is another file of the host.
func bus(t *testing.T, boot string, functions ...string) source {
	root := &sim.Host{Root: t.TempDir()}
	root.Write("/proc/sys/kernel/random/boot_id", boot)
	for _, function := range functions {
		number, extra, _ := strings.Cut(function, " ")
		if file, content, isOfHost := strings.Cut(number, "="); isOfHost {
			root.Write(file, content)
			continue
		}
		dir := host.PCIDir("0000:" + number + ":00.0")
		root.Write(dir+"/vendor", "0x10de")
		if file, content, _ := strings.Cut(extra, "="); file != "" {
			root.Write(dir+"/"+file, content)
		}
		if extra != "unbound" && !strings.HasPrefix(extra, "driver_override") {
			root.Symlink("../some", dir+"/driver")
		}
	}
	if err := root.Err(); err != nil {
		t.Fatal(err)
	}
	return source{Kind: "a.com/gpu", Host: host.Host{System: hostfs.FS(root.Root)}}
}

func TestWhichCardIsWhich(t *testing.T) {
	type list = []string
	const laptop, sameBoot = "/sys/class/dmi/id/chassis_type=10", "/proc/sys/kernel/random/boot_id=first"
	three := list{"0 A 10", "1 B 20", "2 C 30"}
	for name, c := range map[string]struct {
		before, busBefore, now, busNow list
		want                           string
	}{
		"one is off the bus":               {three, nil, list{"0 B 20", "1 C 30"}, list{"20", "30"}, "1=B 2=C 0=A:lost"},
		"and the others moved up":          {three, nil, list{"0 B 10", "1 C 20"}, list{"10", "20"}, "1=B 2=C 0=A:lost"},
		"and a network card did":           {three, nil, list{"0 A 10", "1 C 30"}, list{"10", "20 vendor=0x15b3", "30"}, "0=A 2=C 1=B:lost"},
		"one has no driver":                {three, nil, list{"0 A 10", "1 C 30"}, list{"10", "20 unbound", "30"}, "0=A 2=C 1=B:lost"},
		"one tells nothing":                {three, nil, list{"0 A 10", "1 - - lost", "2 C 30"}, nil, "0=A 1=B:lost 2=C"},
		"one tells only its address":       {three, nil, list{"0 B 20", "1 C 30", "2 - 10 lost"}, nil, "1=B 2=C 0=A:lost"},
		"one was replaced":                 {three, nil, list{"0 A 10", "1 D 20", "2 C 30"}, nil, "0=A 1=D 2=C"},
		"and another is gone":              {three, nil, list{"0 D 20", "1 C 30"}, list{"20", "30"}, "1=D 2=C 0=A:lost"},
		"one is gone and one is new":       {three, nil, list{"0 B 20", "1 C 30", "2 D 40"}, list{"20", "30", "40"}, "1=B 2=C 3=D 0=A:lost"},
		"one is new":                       {list{"0 B 20"}, nil, list{"0 A 10", "1 B 20"}, nil, "0=A 1=B"},
		"one has another driver":           {three, nil, list{"0 B 20", "1 C 30"}, nil, "0=B 1=C"},
		"one is meant for another":         {three, nil, list{"0 B 20", "1 C 30"}, list{"10 driver_override=vfio-pci", "20", "30"}, "0=B 1=C"},
		"one was unplugged":                {three, list{"10 removable=removable", "20", "30"}, list{"0 B 20", "1 C 30"}, list{"20", "30"}, "0=B 1=C"},
		"a virtual function is gone":       {three, list{"10 physfn=x", "20", "30"}, list{"0 B 20", "1 C 30"}, list{"20", "30"}, "0=B 1=C"},
		"it is another machine":            {three, nil, list{"0 X 10"}, list{"10"}, "0=X"},
		"cards have no UUID":               {list{"0 - 10", "1 - 20"}, nil, list{"0 - 20"}, list{"20"}, "1= 0=:lost"},
		"and the instance is resized":      {list{"0 - 10", "1 - 20"}, nil, list{"0 - 10"}, list{"10", "/sys/devices/system/cpu/present=0-3"}, "0="},
		"a laptop has switched one off":    {three, list{"10", "20", "30", laptop}, list{"0 B 20"}, list{"20", laptop}, "0=B"},
		"a node was never there":           {list{"0 A 10 withheld", "1 B 20"}, nil, list{"0 A 10 withheld", "1 B 20"}, nil, "0=A:withheld 1=B"},
		"a node has gone":                  {list{"0 A 10", "1 B 20"}, nil, list{"0 A 10 withheld", "1 B 20"}, nil, "0=A:lost 1=B"},
		"in one boot, a job sees only one": {three, nil, list{"0 C 30"}, list{"10", "20", "30", sameBoot}, "2=C"},
		"in one boot, one is handed over":  {three, nil, list{"0 B 20", "1 C 30"}, list{"10 driver_override=vfio-pci", "20", "30", sameBoot}, "1=B 2=C 0=A:withheld"},
		"a sandbox shows no bus":           {three, nil, list{"0 B 20"}, list{}, "0=B"},
	} {
		usual := func(functions list) list {
			if functions == nil {
				return list{"10", "20", "30"}
			}
			return functions
		}
		var m memory
		probe := func(answer list, s source) (all []devices.Device) {
			all, m.Cards = m.identify(devices.Found{Devices: lists.Map(answer, seen)}, s)
			m.Boot, m.Machine = s.Host.System.BootID(), machineOf(s.Host)
			return all
		}
		probe(c.before, bus(t, "first", usual(c.busBefore)...))
		// What is remembered of the second probe gives the same answer again.
		for range 2 {
			all := probe(c.now, bus(t, "second", usual(c.busNow)...))
			got := lists.Map(all, func(d devices.Device) string {
				return d.Name + "=" + d.UUID + map[[2]bool]string{{true, true}: ":lost", {true, false}: ":withheld"}[[2]bool{d.Lost(), d.Failed()}]
			})
			if strings.Join(got, " ") != c.want {
				t.Errorf("%s: got %q, want %s", name, got, c.want)
			}
		}
	}
}

func TestTheMemoryOfAnotherHostLiesBelowItsRoot(t *testing.T) {
	for _, c := range [][3]string{
		{"", "/var/lib/davit", "/var/lib/davit/devices"},
		{"/host", "/var/lib/davit", "/host/var/lib/davit/devices"},
		{"/host", "/host/var/lib/davit", "/host/var/lib/davit/devices"},
	} {
		if got := MemoryDir(c[0], c[1]); got != c[2] {
			t.Errorf("%q: got %s", c, got)
		}
	}
}
