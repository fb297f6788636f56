package envlist

import (
	"fmt"
	"strings"
	"testing"

	"github.com/davit-project/davit/devices"
)

// ranked returns markers for devices written as order or order.part.
func ranked(entries string) (markers []string) {
	for entry := range strings.FieldsSeq(entries) {
		item, part := devices.ListItem{Variable: "MASK", Ranked: true}, 0
		if n, _ := fmt.Sscanf(entry, "%d.%d", &item.Order, &part); n == 2 {
			item.Part = &part
		}
		markers = append(markers, Marker(entry, item))
	}
	return markers
}

func TestRanksCountOverTheContainersDevices(t *testing.T) {
	for entries, want := range map[string]string{
		"3 5": "", "3.1": "MASK=0.1", "3.1 3.0": "MASK=0.0,0.1", "10.1 2": "MASK=0,1.1", "3.1 3 4.0": "MASK=0,1.0", "1.0 1.0": "MASK=0.0",
	} {
		if got := strings.Join(Merge(ranked(entries)), " "); got != want {
			t.Errorf("%s: got %q, want %q", entries, got, want)
		}
	}
}

func TestCheckTakesAnyOrderButNoOtherSet(t *testing.T) {
	for value, ok := range map[string]bool{"MASK=0,1.1": true, "MASK=1.1,0": true, "MASK=0.1": false, "MASK=0,1": false, "OTHER=0,1.1": false} {
		if err := Check(append(ranked("2 7.1"), value)); (err == nil) != ok {
			t.Errorf("%s: got %v", value, err)
		}
	}
}

func FuzzMergedListsPassTheCheck(f *testing.F) {
	f.Add(strings.Join(ranked("2 7.1"), "\n") + "\nDAVIT_LIST_1=V=a")
	f.Fuzz(func(t *testing.T, lines string) {
		env := strings.Split(lines, "\n")
		if err := Check(append(env, Merge(env)...)); err != nil {
			t.Error(err)
		}
	})
}
