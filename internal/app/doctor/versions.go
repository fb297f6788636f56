package doctor

import (
	"debug/buildinfo"
	"fmt"
	"regexp"
	"strings"

	"tags.cncf.io/container-device-interface/specs-go"

	"github.com/davit-project/davit/cdi"
	"github.com/davit-project/davit/internal/app/engines"
	"github.com/davit-project/davit/internal/config"
	"github.com/davit-project/davit/internal/spec/specdir"
	"github.com/davit-project/davit/internal/text"
)

// checkSpecVersions finds specs that an engine drops without saying why.
func (e *examination) checkSpecVersions() {
	for _, n := range e.engines {
		if !n.byCDI {
			continue
		}
		newest := n.newestSpec()
		for _, file := range e.specs {
			switch version := file.Spec.Version; {
			case newest != "" && text.CompareNatural(version, newest) > 0:
				e.report(Broken, "spec-too-new", file.Path, fmt.Sprintf(`it has CDI version %s, but %s reads up to %s and says only "unresolvable CDI devices"`,
					version, n, newest), e.lowerVersion(file, newest)...)
			case newest == "" && text.CompareNatural(version, cdi.DefaultVersion) > 0:
				e.report(Warning, "spec-too-new", file.Path, fmt.Sprintf(`it has CDI version %s; if %s says "unresolvable CDI devices", that is too new for it`,
					version, n), e.lowerVersion(file, cdi.DefaultVersion)...)
			}
		}
	}
}

var minorRelease = regexp.MustCompile(`^v(\d+\.\d+)\.\d+$`)

// newestSpec returns the newest CDI version that the engine reads, or "" if that is not known.
// No engine states it, but it follows from the release of the CDI library that is linked in.
func (n engine) newestSpec() string {
	if info, err := buildinfo.ReadFile(n.path); err == nil {
		for _, module := range info.Deps {
			if match := minorRelease.FindStringSubmatch(module.Version); match != nil && strings.HasSuffix(module.Path, "/container-device-interface") {
				return match[1] + ".0"
			}
		}
	}
	// Distributions build without that record.
	if n.name == engines.Podman && n.before("4.4") {
		return cdi.DefaultVersion
	}
	return ""
}

func (e *examination) lowerVersion(file specdir.File, to string) []Fix {
	if file.IsOwn() {
		return []Fix{e.generateAgain(file, config.Specs{CDIVersion: to})}
	}
	var fixes []Fix
	if least, err := specs.MinimumRequiredVersion(file.Spec); err == nil && text.CompareNatural(least, to) <= 0 {
		fixes = append(fixes, sudo("sed", "-i", "-E", `s/(cdiVersion[^0-9]*)[0-9.]+/\1`+to+"/", file.Path).noting("it uses nothing newer"))
	}
	if len(e.inventory.OfKind(file.Spec.Kind)) > 0 {
		return append(fixes, e.renew(file))
	}
	return append(fixes, setAside(file.Path).noting("then let its tool write version "+to+", or upgrade the engine"))
}
