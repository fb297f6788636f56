package host

import "path"

// DRMLinks is the folder of links by which libraries find a card from its PCI address.
const DRMLinks = "/dev/dri/by-path"

// DRMNodes returns the card, render and accel nodes of the device with this sysfs folder.
func (h Host) DRMNodes(sysfsDir string) []string {
	var nodes []string
	for _, entry := range h.System.Glob(sysfsDir+"/drm/card[0-9]*", sysfsDir+"/drm/renderD[0-9]*") {
		nodes = append(nodes, "/dev/dri/"+path.Base(entry))
	}
	for _, entry := range h.System.Glob(sysfsDir + "/accel/accel[0-9]*") {
		nodes = append(nodes, "/dev/accel/"+path.Base(entry))
	}
	return h.Dev.Nodes(nodes...)
}
