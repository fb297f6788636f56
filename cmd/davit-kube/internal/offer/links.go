package offer

// linkGroups names the sets of devices that a vendor's fabric joins, directly or through
// each other, after their first member. A device with only the bus is in none.
func linkGroups(kind Found, names map[string]string) map[string]string {
	peers := map[string][]string{}
	for _, link := range kind.Links {
		if link.Fabric != "" {
			peers[link.From] = append(peers[link.From], link.To)
			peers[link.To] = append(peers[link.To], link.From)
		}
	}
	groups := map[string]string{}
	var join func(device, group string)
	join = func(device, group string) {
		if groups[device] != "" || len(peers[device]) == 0 {
			return
		}
		groups[device] = group
		for _, peer := range peers[device] {
			join(peer, group)
		}
	}
	for _, d := range kind.Devices {
		join(d.Name, names[d.Name])
	}
	return groups
}
