package config

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestMemoryLimits(t *testing.T) {
	const table = "[kind.\"amd.com/gpu\"]\n"
	for _, c := range []struct{ main, dropIn, want string }{
		{"", "", "<nil>"},
		{`memory_limit = "1GiB"`, "", "&{1073741824 0 [] }"},
		{`max_memory_limit = "2 GB"`, "", "&{2000000000 2000000000 [] }"},
		{`memory_limit = "1GiB"`, table + `max_memory_limit = "2GiB"`, "&{1073741824 2147483648 [] }"},
		{`memory_limit = "3GiB"`, table + `max_memory_limit = "2GiB"`, "a.toml:1: the memory_limit of amd.com/gpu, 3GiB, is"},
		{`memory_limit = "8"`, "", `config.toml:2: "8" is less than 1MiB`},
		{`memory_limit = "much"`, "", "is not an amount of memory"},
		{`memory_limit = 8`, "", `must be an amount in quotes, like "8GiB"`},
		{"", "[kind.\"davit.dev/rdma\"]\nmemory_limit = \"1G\"", "has no memory to limit"},
	} {
		dir := t.TempDir()
		if err := errors.Join(os.WriteFile(dir+"/config.toml", []byte(table+c.main), 0o644),
			os.Mkdir(dir+"/config.d", 0o755), os.WriteFile(dir+"/config.d/a.toml", []byte(c.dropIn), 0o644)); err != nil {
			t.Fatal(err)
		}
		loaded, err := Load(dir + "/config.toml")
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(loaded.Kind("amd.com/gpu").MemoryRule())
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s, %s: got %s, want %s", c.main, c.dropIn, got, c.want)
		}
	}
}
