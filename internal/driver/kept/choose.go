package kept

import (
	"bytes"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/resolve"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/hostfs"
	"github.com/davit-project/davit/internal/text"
)

// choose looks at the host. Its files are the truth while they are the running version's. Once they are not,
// the kept ones take their place as a whole, because a mix of two versions does not work. current may be nil.
func choose(r rules.Rules, options resolve.Options, current *generation) (*Driver, error) {
	hosts, hostErr := resolve.Rules(r, options)
	if current == nil {
		return &Driver{Driver: hosts, rules: r}, hostErr
	}
	records := current.records()
	changed := current.changedLibrary(records)
	if hostErr != nil && changed != "" {
		return nil, fmt.Errorf("%w (the kept %s has been written to, so the kept driver is not used)", hostErr, changed)
	}
	old, err := current.resolve(options, records)
	if err != nil {
		return &Driver{Driver: hosts, rules: r}, hostErr
	}
	sign := ""
	if hostErr != nil {
		sign = hostErr.Error()
	} else {
		sign = signOfUpgrade(hostfs.FS(r.Root), hosts, old)
	}
	switch {
	case sign != "" && changed == "":
		if hosts != nil {
			hosts.Close()
		}
		return &Driver{Driver: old, Outdated: sign, rules: r}, nil
	case current.Boot == bootOf(r):
		// An upgrade may remove a package before it unpacks the next. Only a reboot shows that a removal was meant.
		hosts.Complete(old)
	}
	old.Close()
	return &Driver{Driver: hosts, rules: r}, nil
}

// resolve applies today's rules to the kept files, and leaves out those that have changed.
func (g *generation) resolve(options resolve.Options, records map[string]record) (*resolve.Driver, error) {
	r := g.rules
	r.Root = g.ProcPath() + "/" + rootDir
	driver, err := resolve.Rules(r, options)
	if err != nil {
		return nil, err
	}
	hasChanged := func(f resolve.File) bool { return !g.isIntact(f.RealPath, records) }
	driver.Libraries = slices.DeleteFunc(driver.Libraries, func(l *resolve.Library) bool { return hasChanged(l.File) })
	driver.Programs = slices.DeleteFunc(driver.Programs, hasChanged)
	driver.Files = slices.DeleteFunc(driver.Files, hasChanged)
	for _, file := range driver.All() {
		file.Kept = true
	}
	return driver, nil
}

// signOfUpgrade returns what shows that a part of the driver is of another version by now, or "".
// The host's files resolve, so its main libraries are still the running version's.
func signOfUpgrade(host hostfs.FS, hosts, old *resolve.Driver) string {
	const sign = "driver %s is running, but %s is of another version"
	for _, lost := range old.Without(hosts).All() {
		if !strings.Contains(lost.Source, old.Version) {
			continue
		}
		pattern := strings.ReplaceAll(text.EscapeGlob(lost.Source), text.EscapeGlob(old.Version), "[0-9]*.[0-9][0-9]*")
		if successors := host.Glob(pattern); len(successors) > 0 {
			return fmt.Sprintf(sign, old.Version, successors[0])
		}
	}
	before := slices.Concat(old.Programs, old.Files)
	for _, now := range slices.Concat(hosts.Programs, hosts.Files) {
		was, found := lists.Find(before, func(f resolve.File) bool { return f.Destination == now.Destination })
		isReplaced := found && (was.Size != now.Size || was.Modified != now.Modified)
		if isReplaced && namesOtherVersion(contentOf(was), contentOf(now), old.Version) {
			return fmt.Sprintf(sign, old.Version, path.Join(string(host), now.Source))
		}
	}
	return ""
}

// namesOtherVersion tells the version of a file whose name has none, such as nvidia-smi, by what is written in it.
func namesOtherVersion(was, now []byte, version string) bool {
	if !bytes.Contains(was, []byte(version)) || bytes.Contains(now, []byte(version)) {
		return false
	}
	// Versions of one driver begin with as many digits, and a dot.
	digits := strings.IndexByte(version, '.')
	for word := range bytes.FieldsFuncSeq(now, func(r rune) bool { return r != '.' && (r < '0' || r > '9') }) {
		if first, rest, _ := bytes.Cut(word, []byte(".")); len(first) == digits && len(rest) > 1 {
			return true
		}
	}
	return false
}

// contentOf returns as much of a file as a program takes, or nothing if it cannot be read.
func contentOf(file resolve.File) []byte {
	const maxBytes = 16 << 20
	handle, err := file.Open()
	if err != nil {
		return nil
	}
	defer handle.Close()
	fd, err := handle.OpenForReading()
	if err != nil {
		return nil
	}
	defer fd.Close()
	content, _ := io.ReadAll(io.LimitReader(fd, maxBytes))
	return content
}
