package host

import (
	"github.com/davit-project/davit/internal/text"
)

// LibraryLoader is a back end that looks in DriverDirs for libraries that its rules may not name.
type LibraryLoader interface{ Libraries() []string }

// LibraryPatterns are where to look for libraries first: each of DriverDirs, and its lib64 and lib.
func (h Host) LibraryPatterns() []string { return text.JoinEach(h.DriverDirs, "", "lib64", "lib") }

// ProgramPatterns are where to look for programs first: each of DriverDirs, and its bin.
func (h Host) ProgramPatterns() []string { return text.JoinEach(h.DriverDirs, "", "bin") }

// LibraryDirs are those of LibraryPatterns that exist.
func (h Host) LibraryDirs() []string { return h.Driver.Glob(h.LibraryPatterns()...) }

// Configured returns a library's path if it is in LibraryDirs, or else its name, for the usual search.
func (h Host) Configured(library string) string {
	if found := h.Driver.Glob(text.JoinEach(h.LibraryPatterns(), library)...); len(found) > 0 {
		return found[0]
	}
	return library
}
