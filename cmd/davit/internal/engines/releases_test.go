package engines

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

func (r Release) row() string {
	cdi := map[CDISupport]string{NoCDI: "None", CDIOffByDefault: "Off by default", CDIOnByDefault: "On"}
	gpus := map[GPUsFlag]string{
		GPUsIgnored: "Ignored", GPUsByHook: "By the hook", GPUsByCDI: "By CDI",
		GPUsByCDIOrHook: "By CDI if `nvidia-cdi-hook` is on PATH, else by the hook",
	}
	var also []string
	note := func(holds bool, sentence string) {
		if holds {
			also = append(also, sentence)
		}
	}
	note(r.StaticOnly, "Reads only `/etc/cdi` by default.")
	note(r.NoRestart, "No restart of CDI containers.")
	note(r.NewestSpec != "", "Reads specs up to CDI "+r.NewestSpec+".")
	note(r.NewestConfig != 0, fmt.Sprintf("Reads config versions up to %d.", r.NewestConfig))
	note(r.ImportsReplace, "An import replaces the CRI section.")
	note(r.Runtime != "", "Runs "+r.Runtime+" by default.")
	row := fmt.Sprintf("| %s | %s | %s | %s | %s |\n",
		r.Engine, r.Since, cdi[r.CDI], gpus[r.GPUs], strings.Join(also, " "))
	return strings.ReplaceAll(row, "  ", " ")
}

func TestDocsHaveTheTableOfReleases(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/versions.md")
	if err != nil {
		t.Fatal(err)
	}
	var want strings.Builder
	for _, r := range releases {
		want.WriteString(r.row())
	}
	got := regexp.MustCompile(`(?m)^\| [a-z].*\n`).FindAllString(string(page), -1)
	if strings.Join(got, "") != want.String() {
		t.Errorf("the rows in docs/versions.md should be:\n%s", &want)
	}
}

func TestFindReadsEachEnginesVersion(t *testing.T) {
	for _, test := range []struct {
		engine        Engine
		prints, since string
	}{
		{Podman, "podman version 5.5.2", "5.5"},
		{Podman, "podman version 5.10.0-dev", "5.6"},
		{Podman, "podman version 3.4.4", ""},
		{Docker, "Docker version 28.1.1, build 01f442b", "25.0"},
		{Docker, "Docker version 20.10.24+dfsg1, build 5d6db84", ""},
		{Docker, "Docker version dev, build unknown", "29.2"},
		{Containerd, "containerd github.com/containerd/containerd/v2 v2.0.0 207ad711", "2.0"},
		{Containerd, "containerd containerd.io 1.7.27 05044ec0", "1.7"},
		{CRIO, "crio version 1.31.0", "1.31"},
	} {
		h := newHost(t, test.engine, tree{})
		h.check(os.WriteFile(h.dir+"/"+knownEngines[test.engine].program, []byte("#!/bin/sh\necho "+test.prints), 0o755))
		t.Setenv("PATH", h.dir)
		if got := Find(t.Context(), test.engine, "").Release(); got.Since != test.since || got.Engine != test.engine {
			t.Errorf("%q gives %+v, want the row from %q", test.prints, got, test.since)
		}
		if found := Find(t.Context(), test.engine, h.File); (found.Path == "") != (test.engine == Containerd) {
			t.Errorf("with a named config: %+v", found)
		}
	}
}

func TestCDIFollowsTheVersion(t *testing.T) {
	replaced := tree{
		"main": "version = 2\nimports = ['x']\n[" + cri2 + "]\nenable_cdi = true\n",
		"x":    "version = 2\n[" + cri2 + "]\nenable_selinux = true\n",
	}
	for _, test := range []struct {
		engine  Engine
		version string
		files   tree
		// want is in the diff, the notes or the error. Without it, there is none of these.
		want string
	}{
		{Podman, "5.4.2", tree{}, ""},
		{Podman, "5.5.2", tree{}, `+cdi_spec_dirs = ["/etc/cdi", "/run/cdi"]`},
		{Podman, "5.5.2", tree{"main.d/a.conf": "engine.cdi_spec_dirs = ['/x', {append = true}]\n"}, `"/run/cdi"`},
		{Podman, "5.6.1", tree{}, ""},
		{Podman, "4.3.1", tree{}, "ignores --gpus"},
		{Docker, "24.0.9", tree{}, "docker 24.0.9 has no CDI, which came with version 25.0"},
		{Docker, "26.1.5", tree{}, "not started again after a reboot"},
		{Docker, "28.2.0", tree{}, ""},
		{Containerd, "1.6.20", tree{}, "has no CDI"},
		{Containerd, "1.7.24", tree{"main": "version = 3\n"}, "containerd 1.7.24 reads only up to 2"},
		{Containerd, "1.7.24", tree{"main": "version = 2\nimports = ['x']\n", "x": "[" + cri3 + "]\n"}, "only up to 2"},
		{Containerd, "1.7.24", replaced, " enable_selinux = true\n+enable_cdi = true"},
		{Containerd, "2.0.0", replaced, ""},
		{Containerd, "2.2.0", tree{"main": "version = 4\n"}, "reads only up to 3"},
	} {
		h := newHost(t, test.engine, test.files)
		h.Version = test.version
		result, err := EnableCDI(h.Request)
		got := result.Diff + strings.Join(result.Notes, "\n")
		if err != nil {
			got = err.Error()
			h.expect("after a refusal", test.files)
		} else if status, _ := Inspect(h.Installed, h.File); !status.CDIOn || !status.ReadsSpecs() {
			t.Errorf("%s ends with %+v", h.Installed, status)
		}
		if !strings.Contains(got, test.want) || (got == "") != (test.want == "") {
			t.Errorf("%s on %q: got %q, want %q", h.Installed, test.files, got, test.want)
		}
	}
}
