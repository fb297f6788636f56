package doctor

import (
	"cmp"
	"debug/buildinfo"
	"fmt"
	"regexp"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/text"
)

// checkSpecVersions finds specs that an engine drops without saying why.
func (c *checker) checkSpecVersions() {
	for _, n := range lists.Filter(c.engines, func(n engine) bool { return n.byCDI }) {
		newest := n.newestSpec()
		for _, file := range c.specs {
			has := "it has CDI version " + file.Spec.Version
			const symptom = `"unresolvable CDI devices"`
			switch limit := cmp.Or(newest, cdi.DefaultVersion); {
			case text.CompareNatural(file.Spec.Version, limit) <= 0:
			case newest != "":
				message := fmt.Sprintf("%s, but %s reads up to %s and says only %s", has, n, newest, symptom)
				c.report(Broken, "spec-too-new", file.Path, message, c.lowerVersion(file, limit)...)
			default:
				message := fmt.Sprintf("%s; if %s says %s, that is too new for it", has, n, symptom)
				c.report(Warning, "spec-too-new", file.Path, message, c.lowerVersion(file, limit)...)
			}
		}
	}
}

// newestSpec returns the newest CDI version that the engine reads, or "" if that is not known.
// No engine states it, but it follows from the release of the CDI library that is linked in.
func (n engine) newestSpec() string {
	// cdiRelease finds the minor release of the CDI library in the text of a build record, unless it is a prerelease.
	cdiRelease := regexp.MustCompile(`(?m)^dep\t\S+/container-device-interface\tv(\d+\.\d+)\.\d+\s`)
	if info, err := buildinfo.ReadFile(n.Path); err == nil {
		if match := cdiRelease.FindStringSubmatch(info.String()); match != nil {
			return match[1] + ".0"
		}
	}
	// Distributions build without that record.
	return n.Release().NewestSpec
}

func (c *checker) lowerVersion(file specdir.File, to string) []Fix {
	if file.IsOwn() {
		return []Fix{c.generateAgain(file, config.Specs{CDIVersion: to})}
	}
	var fixes []Fix
	if least, err := specs.MinimumRequiredVersion(file.Spec); err == nil && text.CompareNatural(least, to) <= 0 {
		script := `s/(cdiVersion[^0-9]*)[0-9.]+/\1` + to + "/"
		fixes = append(fixes, sudo("sed", "-i", "-E", script, file.Path).withNote("it uses nothing newer"))
	}
	if len(c.inventory.OfKind(file.Spec.Kind)) > 0 {
		return append(fixes, c.renew(file))
	}
	return append(fixes, setAside(file.Path).withNote("then let its tool write version "+to+", or upgrade the engine"))
}
