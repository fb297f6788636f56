package specdir

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func specOf(kind string, names ...string) string {
	return fmt.Sprintf(`{"kind": %q, "devices": [{"name": "%s"}]}`, kind, strings.Join(names, `"}, {"name": "`))
}

func dirWith(t *testing.T, contents map[string]string) string {
	dir := t.TempDir()
	for name, content := range contents {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

const yamlSpec = "kind: vendor.com/gpu\ndevices:\n- name: a\n"

func TestASpecIsReadByItsExtension(t *testing.T) {
	for _, c := range []struct{ path, content, problem string }{
		{"a.json", specOf("vendor.com/gpu", "a"), ""},
		{"a.yaml", yamlSpec, ""},
		{"a.yaml", specOf("vendor.com/gpu", "a"), ""}, // JSON is YAML
		{"a.json", yamlSpec, "invalid character"},
		{"a.json", `{"kind": "vendor.com/gpu"`, "unexpected end of JSON"},
		{"a.json", `{"kind": "vendor.com/gpu"}`, "no kind or no device"},
		{"a.yaml", yamlSpec + "  containerEdits: {mounts: [null]}", "empty entry"},
		{"a.yaml", yamlSpec + "containerEdits: {hooks: [null]}", "empty entry"},
	} {
		file := parse(c.path, []byte(c.content))
		if (file.Spec != nil) != (c.problem == "") || !strings.Contains(fmt.Sprint(file.Err), c.problem) {
			t.Errorf("%s with %q: got %v, want %q", c.path, c.content, file.Err, c.problem)
		}
	}
}

func TestALaterDirectoryOverrides(t *testing.T) {
	low := dirWith(t, map[string]string{"davit-vendor.com-gpu.json": specOf("vendor.com/gpu", "0", "1", "low")})
	middle := dirWith(t, map[string]string{
		"a-broken.json":             "{",
		"davit-Vendor.com-GPU.json": specOf("Vendor.com/GPU", "0", "1"),
	})
	high := dirWith(t, map[string]string{"other.yaml": specOf("vendor.com/gpu", "0")})
	for name, want := range map[string]string{"0": high, "1": middle, "LOW": low} {
		all, err := Catalog{low, middle, "/no/such/directory", high}.Specs("vendor.com/gpu", name)
		if err != nil {
			t.Fatal(err)
		}
		if file, _, err := all.Device(name); err != nil || filepath.Dir(file.Path) != want {
			t.Errorf("%s comes from %s, %v; want %s", name, file.Path, err, want)
		}
	}
}

func TestOnlyDavitsOwnSpecIsReadWhereItIsEnough(t *testing.T) {
	catalog := Catalog{dirWith(t, map[string]string{
		"another.json":              specOf("vendor.com/gpu", "x"),
		"davit-vendor.com-gpu.json": specOf("vendor.com/gpu", "0"),
		"davit-vendor.com-npu.json": "{",
	})}
	if all, err := catalog.Specs("vendor.com/gpu", "0"); err != nil || len(all) != 1 {
		t.Errorf("got %d specs, %v", len(all), err)
	}
	if _, err := catalog.Specs("vendor.com/npu"); !strings.Contains(fmt.Sprint(err), "run `davit generate`") {
		t.Errorf("a damaged spec gives %v", err)
	}
}

func TestWhatIsNotFoundIsAnsweredWithWhatThereIs(t *testing.T) {
	names := []string{"0000:3b:00.0"}
	for i := range 41 {
		names = append(names, strconv.Itoa(i))
	}
	catalog := Catalog{dirWith(t, map[string]string{"a.json": specOf("vendor.com/gpu", names...)})}
	all, _ := catalog.Specs("vendor.com/gpu")
	_, _, err := all.Device("x")
	for _, want := range []string{`vendor.com/gpu has no device "x"; it has: 0, 1, 2,`, "39 and 2 more"} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q is not in %v", want, err)
		}
	}
	if err := catalog.UnknownKind("vendor.com/gpus"); !strings.Contains(err.Error(), `did you mean "vendor.com/gpu"`) {
		t.Error(err)
	}
}

func FuzzSpec(f *testing.F) {
	f.Add(yamlSpec+"  containerEdits: {deviceNodes: [null]}", true)
	f.Add(specOf("vendor.com/gpu", "0", "all"), false)
	f.Fuzz(func(t *testing.T, content string, isYAML bool) {
		path := "davit-vendor.com-gpu.json"
		if isYAML {
			path = "davit-vendor.com-gpu.yaml"
		}
		file := parse(path, []byte(content))
		if (file.Spec == nil) == (file.Err == nil) {
			t.Fatalf("got %v and %v", file.Spec, file.Err)
		}
		if file.Spec == nil {
			return
		}
		for _, device := range file.Spec.Devices {
			if _, found, err := (Specs{file}).Device(device.Name); err != nil || hasNullEntry(found.ContainerEdits) {
				t.Errorf("%q: got %v, %v", device.Name, found, err)
			}
		}
	})
}
