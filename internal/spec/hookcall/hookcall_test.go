package hookcall

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/state/allocation"
)

func TestDecodeReadsWhatWasWritten(t *testing.T) {
	r := rules.Rules{Format: rules.Format, Kind: "vendor.com/gpu", NodeLinks: []string{"/dev/x"}}
	partition := allocation.Device{Kind: r.Kind, Name: "0:1", Whole: "0", Part: "7", Use: allocation.Exclusive}
	offer := Offer{partition, []string{"/dev/a", "/dev/b"}, true}
	args, _ := Args(r, offer)
	call, err := Decode(args)
	if err != nil || !reflect.DeepEqual(call.Apply.Rules, r) || !reflect.DeepEqual(call.Apply.Offers, []Offer{offer}) {
		t.Fatalf("got %+v, %v", call.Apply, err)
	}
	call.Apply.Merged = true
	call.Apply.AllManifests = true
	enter := Enter{Root: "/host", Token: "t", Devices: []allocation.Device{partition}}
	release := Host{Root: "/", SpecDir: "/run/cdi"}.ReleaseArgs("t")
	for _, c := range []struct {
		args []string
		want Call
	}{
		{call.Apply.Args(), call},
		{slices.Insert(call.Apply.Args(), 2, "--groups", "compute,utility"), call},
		{enter.Args(), Call{Enter: &enter}},
		{[]string{Program, "hold", partition.String()}, Call{Enter: &Enter{Devices: enter.Devices, Inside: true}}},
		{[]string{Program, "refuse", "it is lost"}, Call{Refusal: "it is lost"}},
		{release, Call{Release: "t"}},
		{[]string{"other-hook", "apply", "release"}, Call{}},
	} {
		if got, err := Decode(c.args); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%q: got %+v, %v", c.args, got, err)
		}
	}
}

func TestOtherArgumentsAreWrongUsage(t *testing.T) {
	for _, line := range []string{"apply", "apply --rules {} extra", "apply --other", "hold 0"} {
		if _, err := Decode(strings.Fields("davit-hook " + line)); !errors.Is(err, ErrUsage) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(`apply --rules {"format":1,"kind":"xx.com/gpu"} --groups a,b --merged`)
	f.Add(`start --rules {"format":1,"kind":"xx.com/gpu"}	shared xx.com/gpu=0 /dev/a`)
	f.Add(`start --rules {"format":1,"kind":"xx.com/gpu"} --need={"node":"/dev/a","refusal":"no"}	shared xx.com/gpu=0 /dev/a`)
	f.Add("hold --reservation=t xx.com/gpu=0:1,0,7")
	f.Fuzz(func(t *testing.T, line string) {
		flags, offers, _ := strings.Cut(line, "\t")
		call, err := Decode(append(strings.Fields("davit-hook "+flags), strings.FieldsFunc(offers, func(r rune) bool { return r == '\t' })...))
		if err != nil || call.Apply == nil {
			return
		}
		args := call.Apply.Args()
		again, err := Decode(args)
		if err != nil || !slices.Equal(again.Apply.Args(), args) {
			t.Fatalf("%q is not read again: %v", args, err)
		}
		call.Apply.Rules.Needs = again.Apply.Rules.Needs // which are only those of the offered devices
		if !reflect.DeepEqual(again, call) {
			t.Errorf("%+v is read again as %+v, %v", call.Apply, again.Apply, err)
		}
	})
}

func TestTheRuntimeEndsAHookThatOutlastsItsOwnDeadline(t *testing.T) {
	if timeout := Hook("/hook", nil).Timeout; timeout == nil || *timeout <= TimeoutSeconds || *timeout > 60 {
		t.Errorf("the timeout is %v", timeout)
	}
}
