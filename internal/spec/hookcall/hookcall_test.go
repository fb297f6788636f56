package hookcall

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/state/holds"
)

func TestDecodeReadsWhatWasWritten(t *testing.T) {
	r := rules.Rules{Format: rules.Format, Kind: "vendor.com/gpu", NodeLinks: []string{"/dev/x"}}
	args, _ := Args(r)
	call, err := Decode(args)
	if err != nil || !reflect.DeepEqual(call.Apply.Rules, r) {
		t.Fatalf("got %+v, %v", call.Apply, err)
	}
	call.Apply.Groups = []string{"a", "b"}
	call.Apply.Merged = true
	call.Apply.AllManifests = true
	hold := Hold{Token: "t", Devices: []holds.Device{{Kind: r.Kind, Name: "0:1", Whole: "0", Part: "7"}}}
	release, _ := Host{Root: "/", SpecDir: "/run/cdi"}.ReleaseHook("t")
	for _, c := range []struct {
		args []string
		want Call
	}{
		{call.Apply.Args(), call},
		{hold.Args(), Call{Hold: &hold}},
		{RefusalArgs("it is lost"), Call{Refusal: "it is lost"}},
		{release.Args, Call{Release: "t"}},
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
	f.Add("hold --reservation=t xx.com/gpu=0:1,0,7")
	f.Fuzz(func(t *testing.T, line string) {
		call, err := Decode(strings.Fields("davit-hook " + line))
		if err != nil || call.Apply == nil {
			return
		}
		if again, err := Decode(call.Apply.Args()); err != nil || !reflect.DeepEqual(again, call) {
			t.Errorf("%+v is read again as %+v, %v", call.Apply, again.Apply, err)
		}
	})
}

func TestTheRuntimeEndsAHookThatOutlastsItsOwnDeadline(t *testing.T) {
	if timeout := Hook("/hook", nil).Timeout; timeout == nil || *timeout <= TimeoutSeconds || *timeout > 60 {
		t.Errorf("the timeout is %v", timeout)
	}
}
