// Package version holds the release and commit that the build stamps in.
package version

// Set by the linker.
var (
	Version = "devel"
	Commit  = "unknown"
)

// String returns the release with its commit.
func String() string { return Version + " (commit " + Commit + ")" }
