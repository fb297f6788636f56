package probe

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/files"
	"github.com/davit-project/davit/internal/sys/hostfs"
)

// memory is what Davit keeps of one kind's cards, across reboots.
type memory struct {
	Version int `json:"version"`
	// Boot and Machine say when and where Cards were last seen.
	Boot    string   `json:"boot,omitempty"`
	Machine string   `json:"machine,omitempty"`
	Cards   []card   `json:"cards"`
	Cordons []cordon `json:"cordons,omitempty"`
}

var memoryFormat = files.Versioned[memory]{
	Newest:    1,
	Mode:      0o644,
	IfDamaged: "delete it, and cordon again the cards that were cordoned",
}

// MemoryDir returns the directory in which Davit remembers the cards of the host below a root.
// It lies below that root, so that a look at another host changes nothing of this one's.
func MemoryDir(root, stateDir string) string {
	root, _ = filepath.Abs(cmp.Or(root, "/"))
	return hostfs.FS(root).Path(below(root, stateDir) + "/devices")
}

// below returns a directory's path below a root, whether or not it was spelled with that root in front.
func below(root, dir string) string {
	if rest, err := filepath.Rel(root, dir); err == nil && filepath.IsLocal(rest) {
		return rest
	}
	return dir
}

func (s source) memoryFile() string {
	return filepath.Join(MemoryDir(string(s.Host.System), s.Host.StateDir), rules.Slug(s.Kind)+".json")
}

func (s source) readMemory() (m memory, err error) {
	if err := memoryFormat.Read(s.memoryFile(), &m); err != nil {
		return memory{}, err
	}
	return m, nil
}

// changeMemory never replaces a file that it cannot read, which may hold cordons.
func (s source) changeMemory(change func(*memory)) error {
	lock, err := files.Lock(filepath.Join(filepath.Dir(s.memoryFile()), ".lock"))
	if err != nil {
		return err
	}
	defer lock.Close()
	m, err := s.readMemory()
	if err != nil {
		return err
	}
	change(&m)
	m.Version = memoryFormat.Newest
	files.Sweep(filepath.Dir(s.memoryFile()))
	return memoryFormat.Write(s.memoryFile(), m)
}

// recall completes a back end's answer with the numbers, identities and cordons that Davit remembers.
// A repair keeps all that it has seen. Any other probe keeps its answer
// only if a card was lost or has come back. That makes the service renew the spec.
func (s source) recall(found *devices.Found) {
	log := slog.With("kind", s.Kind)
	m, err := s.readMemory()
	if err != nil {
		log.Warn("its cordons are not known: " + err.Error())
		return
	}
	answer := *found
	var cards []card
	found.Devices, cards = m.identify(answer, s)
	m.markCordons(found.Devices)
	boot := s.Host.System.BootID()
	isNews := s.Host.Repair && (!slices.Equal(cards, m.Cards) || boot != m.Boot) ||
		len(m.Cards) > 0 && !slices.Equal(lostNames(cards), lostNames(m.Cards))
	if !isNews || s.Host.StateDir == "" {
		return
	}
	err = s.changeMemory(func(m *memory) {
		_, m.Cards = m.identify(answer, s) // another process may have changed it
		m.Boot, m.Machine = boot, machineOf(s.Host)
	})
	// A host that is mounted read-only is another Davit's.
	if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EROFS) {
		log.Warn("a card that fails may lose its number: " + err.Error())
	}
}

func lostNames(cards []card) []string {
	return lists.Map(lists.Filter(cards, func(c card) bool { return c.Lost }), func(c card) string { return c.Name })
}

// describeMemory changes with what a spec takes from the memory, and the kind's files do not show.
func (s source) describeMemory() string {
	m, _ := s.readMemory() // a probe reports that
	return fmt.Sprintln(lostNames(m.Cards), m.Cordons)
}

// Remembered returns a kind's whole devices as they were last seen, with their cordons and without nodes.
// It asks no driver.
func (p *Prober) Remembered(kind string) ([]devices.Device, error) {
	c, err := p.child(kind)
	if err != nil {
		return nil, err
	}
	return c.source.remembered(), nil
}

func (s source) remembered() []devices.Device {
	m, _ := s.readMemory() // doctor reports one that is damaged
	all := lists.Map(m.Cards, func(known card) devices.Device { return known.device(s.Kind) })
	m.markCordons(all)
	return all
}

// unreached returns the cards of a kind that gave no device, if its driver has failed or should be running.
func (s source) unreached(hasFailed, isAbsent bool) []devices.Device {
	cards := s.remembered()
	if isAbsent && len(cards) == 0 || !(devices.Kind{Name: s.Kind}).IsVendors() {
		return nil
	}
	footprint := footprintOf(s.backend(), s.Host)
	if !hasFailed && s.Host.DriverlessCard(footprint) == "" {
		return nil
	} else if len(cards) > 0 {
		return cards
	}
	for number, function := range footprint.Cards {
		cards = append(cards, card{identity: identity{Name: strconv.Itoa(number), Address: function.Address}}.device(s.Kind))
	}
	return cards
}

// CheckMemory returns the first file of cards and cordons that cannot be read, and why.
func (p *Prober) CheckMemory() (path string, _ error) {
	for _, c := range p.children {
		if _, err := c.source.readMemory(); err != nil {
			return c.source.memoryFile(), err
		}
	}
	return "", nil
}
