package programs

// Set by the linker.
var (
	Version = "devel"
	Commit  = "unknown"
)

// Release returns the release with its commit.
func Release() string { return Version + " (commit " + Commit + ")" }
