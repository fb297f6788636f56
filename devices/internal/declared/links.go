package declared

import (
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/davit-project/davit/devices"
	"github.com/davit-project/davit/devices/internal/host"
	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/sys/files"
)

// keptLinks is for users other than root, whom a driver may not let read its links.
type keptLinks struct {
	Version int `json:"version"`
	// Peers has the text of the block's links for each device's number.
	Peers map[int]string `json:"peers"`
}

var linksFormat = files.Versioned[keptLinks]{Newest: 1, Mode: 0o644, IfDamaged: "run `davit generate` as root"}

func (b bySysfs) linksFile() string {
	return filepath.Join(b.host.StateDir, "links-"+rules.Slug(b.block.Kind)+".json")
}

func (b bySysfs) readPeers() map[int]string {
	peers := map[int]string{}
	for _, u := range b.units() {
		if listed := b.expand(b.block.Links, u); listed != "" {
			peers[u.number] = listed
		}
	}
	return peers
}

func (b bySysfs) keepLinks() {
	var kept keptLinks
	_ = linksFormat.Read(b.linksFile(), &kept) // a damaged one is replaced
	if peers := b.readPeers(); !maps.Equal(peers, kept.Peers) {
		if err := linksFormat.Write(b.linksFile(), keptLinks{linksFormat.Newest, peers}); err != nil {
			slog.Warn("only root will see the links: " + err.Error())
		}
	}
}

func (b bySysfs) Links(among []devices.Device) ([]devices.Link, error) {
	known := keptLinks{Peers: b.readPeers()}
	if len(known.Peers) == 0 {
		if err := linksFormat.Read(b.linksFile(), &known); err != nil {
			return nil, err
		}
	}
	names := func(from, to int) bool {
		listed := strings.Fields(strings.ReplaceAll(known.Peers[*among[from].Index], ",", " "))
		return slices.Contains(listed, strconv.Itoa(*among[to].Index))
	}
	return host.LinkPairs(among, func(from, to int) (devices.Link, bool) {
		return devices.Link{Fabric: b.block.Fabric}, names(from, to) || names(to, from)
	}), nil
}
