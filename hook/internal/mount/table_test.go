package mount

import (
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"
)

const sample = `1 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw
2 1 0:20 / /run rw shared:2 - tmpfs tmpfs rw
10 1 0:40 / /root\040fs rw - overlay overlay rw
11 10 0:41 / /root\040fs/dev rw - tmpfs tmpfs rw
12 10 0:20 /x /root\040fs/shared:1 rw master:2 - tmpfs tmpfs rw
13 10 8:1 /y /root\040fs/data rw shared:1 - ext4 tmpfs rw
20 1 8:1 /image /second rw - ext4 /dev/sda1 rw
21 20 8:1 /image/etc /second/etc ro - ext4 /dev/sda1 rw
22 20 8:1 /images /second/data ro - ext4 /dev/sda1 rw
`

func TestTableTellsVolumesFromTheContainersOwn(t *testing.T) {
	mounts, err := mountinfo.GetMountsFromReader(strings.NewReader(sample), nil)
	if err != nil {
		t.Fatal(err)
	}
	table := tableOf(mounts)
	for id, want := range map[ID][2]bool{11: {true, false}, 12: {false, false}, 13: {false, true}, 99: {false, true}} {
		if got := [2]bool{table.IsOwnTmpfs(id, 10), table.Spreads(id)}; got != want {
			t.Errorf("mount %d: own and spreading are %v, want %v", id, got, want)
		}
	}
	for id, want := range map[ID]bool{21: true, 22: false, 11: false, 99: false} {
		if table.IsPartOf(id, 20) != want {
			t.Errorf("mount %d: being a part of the image is not %t", id, want)
		}
	}
}
