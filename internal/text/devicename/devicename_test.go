package devicename

import (
	"strings"
	"testing"
)

const (
	nvidia    = "GPU-45cbf7b3-f919-7228-7a26-b06628ebefa1"
	neighbour = "GPU-45cb0000-f919-7228-7a26-b06628ebefa1"
	mig       = "MIG-45cbf7b3-0000-5228-7a26-b06628ebefa1"
	oldMIG    = "MIG-" + nvidia + "_1_0"
	amd       = "GPU-ef2c1799a1f3e2ed"
	amdZero   = "GPU-0a2c1799a1f3e2ed"
	intel     = "8680c056-0800-0000-4d00-000000000000"
)

var host = []string{"0", "0:1", "all", "0000:1c:00.0", "0010:01:00.0", nvidia, neighbour, mig, oldMIG, amd, amdZero, intel}

func TestEverySpellingFindsItsDevice(t *testing.T) {
	for typed, want := range map[string]string{
		"0:1": "0:1", "ALL": "all",
		"00000000:1C:00.0": "0000:1c:00.0", "1c:00.0": "0000:1c:00.0", "00000010:01:00.0": "0010:01:00.0",
		strings.ToUpper(nvidia): nvidia, "GPU-45cbf7b3": nvidia, "gpu-45CBF": nvidia, "45cbf7b3-f919": nvidia,
		"MIG-45cb": mig, "MIG-" + nvidia + "/1/0": oldMIG,
		"0xEF2C1799A1F3E2ED": amd, "0xEF2C": amd, "ef2c1799a1f3e2ed": amd, "0xA2C1799A1F3E2ED": amdZero,
		"efff74a1-0000-1000-802c-1799a1f3e2ed": amd,
		"00000000-0000-004d-0000-000856c08086": intel, "8680c056": intel,
	} {
		if got, err := Parse(typed).Among(host); got != want {
			t.Errorf("%s: got %q (%v), want %q", typed, got, err, want)
		}
	}
}

func TestADoubtfulNameFindsNothing(t *testing.T) {
	for typed, want := range map[string]string{
		"GPU-45cb": "write more of it", "45cbf7b3": "write more of it",
		"GPU-4": "no such", "GPU-": "no such", "0x": "no such", "": "no such", "8680": "no such", "0000": "no such",
		"01:00.0": "no such", "1c:00": "no such", "MIG-GPU-45cbf7b3": "no such",
		// amd-smi's name for a partition must not give the whole card.
		"ef0174a1-0000-1000-802c-1799a1f3e2ed": "no such",
	} {
		if got, err := Parse(typed).Among(host); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %q (%v), want %q", typed, got, err, want)
		}
	}
}

func TestPatternsAndUUIDs(t *testing.T) {
	for typed, want := range map[string]bool{"gpu-*A1": true, "GPU-45cb": true, "GPU-*3": false, "[0-3]": false} {
		if got := Parse(typed).Matches(nvidia); got != want {
			t.Errorf("%s matches: %v", typed, got)
		}
	}
	for typed, want := range map[string]bool{
		"GPU-45cbf7b": true, "0xEF2C1799": true, mig: true, "GPU-45cb": false, "12345678": false, "all": false, "0": false,
	} {
		if got := Parse(typed).IsUUID(); got != want {
			t.Errorf("%s is a UUID: %v", typed, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, name := range host {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		if found, err := Parse(typed).Among(host); err == nil && !Parse(typed).Matches(found) {
			t.Errorf("%q finds %s, and does not match it", typed, found)
		}
	})
}
