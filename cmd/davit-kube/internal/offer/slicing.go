package offer

import (
	"strconv"
	"strings"
)

// TimeSlicing offers a device several times, to pods that then take turns on it.
type TimeSlicing struct {
	// Replicas has their number for each resource that is shared, by its name in lower case.
	Replicas map[string]int
	// Rename adds ".shared" to those names, and OnlyOne refuses a container that asks for several replicas.
	Rename, OnlyOne bool
	// Packed fills one device before it uses the next.
	Packed bool
}

// ReplicasOf returns 1 for a resource that is not shared.
func (t TimeSlicing) ReplicasOf(resource string) int {
	return max(t.Replicas[strings.ToLower(resource)], 1)
}

// NameOf returns what pods ask for.
func (t TimeSlicing) NameOf(resource string) string {
	if t.Rename && t.ReplicasOf(resource) > 1 {
		return resource + ".shared"
	}
	return resource
}

const replicaMark = "::"

// IDsOf returns the IDs by which the kubelet counts a device. They are those of NVIDIA's plugin,
// so the kubelet knows which are taken by pods that that one has served.
func (t TimeSlicing) IDsOf(d Device) []string {
	replicas := t.ReplicasOf(d.Resource)
	if replicas == 1 {
		return []string{d.ID}
	}
	var ids []string
	for replica := range replicas {
		ids = append(ids, d.ID+replicaMark+strconv.Itoa(replica))
	}
	return ids
}

// WithoutReplica returns the ID of the device that one of its IDs stands for.
func WithoutReplica(id string) string {
	device, _, _ := strings.Cut(id, replicaMark)
	return device
}

// ReplicaOf returns the number of one of a device's IDs.
func ReplicaOf(id string) int {
	_, replica, _ := strings.Cut(id, replicaMark)
	number, _ := strconv.Atoi(replica)
	return number
}
