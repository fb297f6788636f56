package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/urfave/cli/v2"

	"github.com/davit-project/davit/tests/need"
	"github.com/davit-project/davit/tests/rig"
)

func examplePages() []page {
	return commandTree(&cli.App{Name: "davit", Commands: []*cli.Command{
		{Name: "secret", Hidden: true},
		{Name: "configure", ArgsUsage: "docker|podman"},
		{Name: "partition", Subcommands: []*cli.Command{{
			Name: "list", Usage: "lists them", Description: ".not a request\n'nor this",
			Flags: []cli.Flag{
				&cli.StringFlag{Name: "kind", Usage: "only `KIND`", Value: "all", EnvVars: []string{"DAVIT_KIND"}},
			},
		}}},
	}})
}

func TestAManPageEscapesItsTextAndDescribesItsFlags(t *testing.T) {
	pages := examplePages()
	got := manPage(pages[len(pages)-1], "1.2.3")
	for _, want := range []string{
		`.TH DAVIT-PARTITION-LIST 1 "" "Davit 1.2.3"`,
		"\n" + `\&.not a request` + "\n" + `\&\(aqnor this` + "\n",
		`\fB\&\-\-kind\fR \fI\&KIND\fR` + "\n" + `\&only KIND (default: all); also set by $DAVIT_KIND`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}

func TestBashCompletesEachLevel(t *testing.T) {
	complete := bash(examplePages()) + `COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
		_davit davit "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}"`
	for typed, want := range map[string]string{
		"davit ":                       "configure partition --help --version",
		"davit configure p":            "podman",
		"davit partition l":            "list",
		"davit partition list --":      "--kind --help",
		"davit partition list --kind ": "",
	} {
		args := append([]string{"-c", complete, "bash"}, strings.Split(typed, " ")...)
		got := rig.Run(t, exec.Command(need.Program(t, "bash"), args...)).Want(t, 0).Stdout
		if got != want+"\n" {
			t.Errorf("%q: got %q, want %q", typed, got, want)
		}
	}
}

func TestTheSBOMAndTheNoticesFollowTheBinaries(t *testing.T) {
	hook, output := rig.Bin(t, "davit-hook"), t.TempDir()
	rig.Check(t, generate(filepath.Dir(hook), output, "1.2.3"))
	read := func(path string) []byte {
		data, err := os.ReadFile(path)
		rig.Check(t, err)
		return data
	}
	var bom cdx.BOM
	rig.Check(t, json.Unmarshal(read(output+"/sbom.cdx.json"), &bom))
	notices := string(read(output + "/third-party-licenses"))
	var hookSum string
	for _, c := range *bom.Components {
		if c.Name == "davit-hook" {
			hookSum = (*c.Hashes)[0].Value
		} else if c.Type == cdx.ComponentTypeLibrary && !strings.Contains(notices, "==== "+c.Name+" "+c.Version+": ") {
			t.Errorf("there is no notice of %s", c.Name)
		}
	}
	if want := fmt.Sprintf("%x", sha256.Sum256(read(hook))); hookSum != want {
		t.Errorf("the hook's hash is %q, want %s", hookSum, want)
	}
	// Only davit loads vendors' libraries.
	for _, d := range *bom.Dependencies {
		usesLoader := slices.ContainsFunc(*d.Dependencies, func(ref string) bool { return strings.Contains(ref, "/purego@") })
		if usesLoader != (d.Ref == "davit") {
			t.Errorf("%s depends on %q", d.Ref, *d.Dependencies)
		}
	}
}
