package request

import (
	"github.com/davit-project/davit/internal/spec/hookcall"
	"github.com/davit-project/davit/internal/text/devicename"
)

// A Jetson's container can ask for all of the host's manifests, the CSV files that list the driver.
const (
	manifestsVariable = "NVIDIA_REQUIRE_JETPACK"
	allManifests      = "csv-mounts=all"

	// ManifestsFix ends the refusal of a request for them that is not served.
	ManifestsFix = "only " + allManifests + " is served, beside NVIDIA_VISIBLE_DEVICES or --gpus, " +
		`on a host that allows variables; ask that way, or set it to ""`
)

// AsksForManifests returns the setting by which a container asks for further manifests of a kind, or "".
func (c Container) AsksForManifests(kind devicename.Kind) string {
	if value := c.variable(manifestsVariable); kind == hookcall.NVIDIAKind && value != "" {
		return manifestsVariable + "=" + value
	}
	return ""
}

// readManifests leaves what it does not serve to the hook, which knows whether the host has further manifests.
func (r *reader) readManifests(q *Request) {
	if q.Kind == hookcall.NVIDIAKind && !r.host.Strict && isKeyword(r.variable(manifestsVariable), allManifests) {
		q.AllManifests = true
		q.Optional = append(q.Optional, hookcall.ManifestNodes)
	}
}
