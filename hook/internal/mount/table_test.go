package mount

import "testing"

const mountinfo = `1 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw
2 1 0:20 / /run rw shared:2 - tmpfs tmpfs rw
10 1 0:40 / /root\040fs rw - overlay overlay rw
11 10 0:41 / /root\040fs/dev rw - tmpfs tmpfs rw
12 10 0:20 /x /root\040fs/shared:1 rw master:2 - tmpfs tmpfs rw
13 10 8:1 /y /root\040fs/data rw shared:1 - ext4 tmpfs rw
`

func TestTableTellsVolumesFromTheContainersOwn(t *testing.T) {
	table := parseTable(mountinfo)
	for id, want := range map[ID][2]bool{11: {true, false}, 12: {false, false}, 13: {false, true}, 99: {false, true}} {
		if got := [2]bool{table.IsOwnTmpfs(id, 10), table.Spreads(id)}; got != want {
			t.Errorf("mount %d: own and spreading are %v, want %v", id, got, want)
		}
	}
}

func FuzzParseTable(f *testing.F) {
	f.Add(mountinfo)
	f.Fuzz(func(t *testing.T, content string) {
		if table := parseTable(content); table.IsOwnTmpfs(11, 10) && !table.isBelow(11, 10) {
			t.Error("a mount outside the root counts as the container's")
		}
	})
}
