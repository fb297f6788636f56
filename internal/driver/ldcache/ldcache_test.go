package ldcache_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/driver/ldcache"
	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/sim"
)

const driverDir = "/run/davit/lib"

func listing(t *rapid.T, cache []byte, scratch string) []string {
	if err := os.WriteFile(scratch, cache, 0o644); err != nil {
		t.Fatal(err)
	}
	out, err := exec.Command("/sbin/ldconfig", "-p", "-C", scratch).CombinedOutput()
	if err != nil {
		t.Fatalf("ldconfig -p: %v: %s", err, out)
	}
	return slices.DeleteFunc(strings.Split(string(out), "\n"), func(line string) bool { return !strings.Contains(line, "=>") })
}

// Adding libraries to ldconfig's cache must give what ldconfig gives when it finds them itself.
func TestPrependAgreesWithLdconfig(t *testing.T) {
	need.Root(t)
	need.Program(t, "gcc")
	need.Program(t, "/sbin/ldconfig")
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "60"), flag.Set("rapid.nofailfile", "true")); err != nil {
		t.Fatal(err)
	}
	// Few letters, so that names collide and share their starts. Leading zeros would make two names equal.
	names := rapid.SliceOfNDistinct(rapid.StringMatching(`lib[abZ_é+-]{0,2}([1-9][0-9]{0,2})?[ab]?\.so\.[1-9][0-9]?`), 0, 25, rapid.ID)
	rapid.Check(t, func(r *rapid.T) {
		root := &sim.Host{Root: t.TempDir()}
		root.Write("/etc/ld.so.conf", driverDir+"\n/opt/lib\n/opt/lib32\n")
		format := rapid.SampledFrom([]string{"new", "compat"}).Draw(r, "format")
		own := names.Draw(r, "the image's")
		driver := slices.Compact(slices.Sorted(slices.Values(append(names.Draw(r, "the driver's"), own[:len(own)/4]...))))
		for _, name := range append(own, "libalways.so.1") {
			root.Filler("/opt/lib/"+name, name)
			if elfinfo.Native() != elfinfo.AMD64 {
				continue
			}
			switch rapid.IntRange(0, 5).Draw(r, "variant") {
			case 0:
				root.Filler("/opt/lib32/"+name, name, "-m32")
			case 1:
				// ldconfig's own reader misplaces these names in the other format. And ldconfig
				// would prefer such a variant to the driver's library, which Davit does not.
				if format == "new" && !slices.Contains(driver, name) {
					root.Filler(fmt.Sprintf("/opt/lib/glibc-hwcaps/x86-64-v%d/%s", 2+len(name)%2, name), name)
				}
			}
		}
		root.Ldconfig("-i", "-c", format)
		before, _ := os.ReadFile(root.Path(ldcache.Path))
		cache, err := ldcache.Parse(before)
		if err != nil {
			r.Fatal(err, root.Err())
		}
		var added []ldcache.Entry
		for _, name := range driver {
			root.Filler(driverDir+"/"+name, name)
			added = append(added, ldcache.Entry{Name: name, Path: driverDir + "/" + name, Flags: ldcache.FlagsFor(elfinfo.Native())})
		}
		cache.Prepend(added)
		root.Ldconfig("-i")
		theirs, _ := os.ReadFile(root.Path(ldcache.Path))
		got, want := listing(r, cache.Bytes(), root.Path("/scratch")), listing(r, theirs, root.Path("/scratch"))
		if !slices.Equal(got, want) || root.Err() != nil {
			r.Fatalf("got\n%s\nwant\n%s\n%v", strings.Join(got, "\n"), strings.Join(want, "\n"), root.Err())
		}
	})
}

func sample() *ldcache.Cache {
	return &ldcache.Cache{Generator: "test", HWCaps: []string{"x86-64-v3"}, Entries: []ldcache.Entry{
		{Name: "libz.so.1", Path: "/lib/glibc-hwcaps/x86-64-v3/libz.so.1", Flags: 0x303, HWCap: 1 << 62},
		{Name: "libz.so.1", Path: "/lib/other-name", Flags: 0x303, OSVersion: 0x30200},
	}}
}

func TestOldFormatIsRead(t *testing.T) {
	old := []byte("ld.so-1.7.0\x00")
	for _, word := range []uint32{1, 0x303, 5, 0} {
		old = binary.LittleEndian.AppendUint32(old, word)
	}
	cache, err := ldcache.Parse(append(old, "/lib/libm.so\x00"...))
	if want := []ldcache.Entry{{Name: "libm.so", Path: "/lib/libm.so", Flags: 0x303}}; err != nil || !slices.Equal(cache.Entries, want) {
		t.Errorf("got %+v, %v", cache, err)
	}
}

func TestEntriesThatShareOneLongStringAreRefused(t *testing.T) {
	const count = 100_000
	data := (&ldcache.Cache{Entries: make([]ldcache.Entry, count)}).Bytes()
	for i := range count {
		binary.LittleEndian.PutUint32(data[48+24*i+8:], uint32(len(data)))
	}
	if _, err := ldcache.Parse(append(append(data, bytes.Repeat([]byte{'x'}, 4000)...), 0)); !errors.Is(err, ldcache.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample().Bytes())
	f.Add(append([]byte("ld.so-1.7.0\x00\x00\x00\x00\x00"), new(ldcache.Cache).Bytes()...))
	f.Fuzz(func(t *testing.T, data []byte) {
		cache, err := ldcache.Parse(data)
		if err != nil {
			return
		}
		cache.Prepend(sample().Entries)
		if again, err := ldcache.Parse(cache.Bytes()); err != nil || !reflect.DeepEqual(again, cache) {
			t.Errorf("wrote %+v and read %+v, %v", cache, again, err)
		}
	})
}
