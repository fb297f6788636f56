package host

import "path"

// LibraryLoader is a back end that looks in DriverDirs for libraries that its rules may not name.
type LibraryLoader interface{ Libraries() []string }

// LibraryPatterns are where the config wants libraries looked for.
func (h Host) LibraryPatterns() []string { return h.driverDirsWith("lib64", "lib") }

// ProgramPatterns are where the config wants programs looked for.
func (h Host) ProgramPatterns() []string { return h.driverDirsWith("bin") }

// LibraryDirs are those of LibraryPatterns that exist.
func (h Host) LibraryDirs() []string { return h.Driver.Glob(h.LibraryPatterns()...) }

// driverDirsWith takes each of DriverDirs both as it is and as a prefix.
func (h Host) driverDirsWith(names ...string) []string {
	var patterns []string
	for _, dir := range h.DriverDirs {
		patterns = append(patterns, dir)
		for _, name := range names {
			patterns = append(patterns, path.Join(dir, name))
		}
	}
	return patterns
}

// Configured returns a library's path if it is in LibraryDirs, or else its name, for the usual search.
func (h Host) Configured(library string) string {
	for _, dir := range h.LibraryDirs() {
		if file := path.Join(dir, library); h.Driver.Exists(file) {
			return file
		}
	}
	return library
}
