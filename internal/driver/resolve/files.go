package resolve

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/davit-project/davit/devices/rules"
	"github.com/davit-project/davit/internal/driver/elfinfo"
	"github.com/davit-project/davit/internal/sys/pathfd"
	"github.com/davit-project/davit/internal/text"
)

var errCLibrary = unsuitable("it is part of the host's C library")

func (s *searcher) findPrograms() error {
	return s.each(s.rules.Programs, "program", s.root.Handle, func(m match) error {
		m.Destination = path.Base(m.Source)
		switch {
		case m.Type != unix.S_IFREG:
			return unsuitable("it is not a file")
		case elfinfo.IsCLibrary(m.Destination):
			return errCLibrary
		}
		s.Programs = appendNew(s.Programs, m.File)
		return nil
	})
}

func (s *searcher) findFiles() error {
	return s.each(s.rules.Files, "file", s.root.Handle, func(m match) error {
		if err := s.dropVersion(&m); err != nil {
			return err
		}
		if err := s.checkFile(m.File); err != nil {
			return err
		}
		if m.search.Loader {
			s.findReferences(&m.File)
		}
		s.Files = appendNew(s.Files, m.File)
		return nil
	})
}

// findReferences notes the quoted paths in a loader file that lead to one of the driver's libraries.
// It goes by the name, because the 32-bit ones may not have been searched for.
func (s *searcher) findReferences(file *File) {
	const maxBytes = 64 << 10
	content, _ := s.root.ReadFile(file.RealPath, maxBytes) // what cannot be read goes in as it is
	for quoted := range strings.SplitSeq(string(content), `"`) {
		if !path.IsAbs(quoted) || s.Libraries.Named(path.Base(quoted)) == nil {
			continue
		}
		s.options.Trace.ask(quoted)
		if library, err := ReadLibrary(s.root, quoted); err == nil {
			file.Text = string(content)
			file.References = append(file.References, Reference{quoted, library.Machine})
		}
	}
}

// ReadLibrary describes a library below a root that may be hostile.
func ReadLibrary(root pathfd.Root, file string) (elfinfo.Library, error) {
	fd, err := root.OpenPlain(file)
	if err != nil {
		return elfinfo.Library{}, err
	}
	defer fd.Close()
	return elfinfo.Read(fd)
}

// checkFile refuses a device node, a part of the host's C library, and a directory that holds that library.
func (s *searcher) checkFile(file File) error {
	switch {
	case file.Type == unix.S_IFCHR || file.Type == unix.S_IFBLK:
		return unsuitable("it is a device node, which belongs in shared_nodes")
	case elfinfo.IsCLibrary(path.Base(file.Source)):
		return errCLibrary
	case file.IsDir() && s.holdsCLibrary(file.Source):
		return errors.New(file.Source + " holds the host's C library, which would break the image; " +
			"name the driver's own files in the config")
	}
	return nil
}

// appendNew lets the first file for a destination win.
func appendNew(files []File, file File) []File {
	at := slices.IndexFunc(files, func(f File) bool { return f.Destination == file.Destination })
	if at < 0 {
		return append(files, file)
	}
	files[at].Required = files[at].Required || file.Required
	return files
}

// dropVersion moves a match up to the directory above the one that is named for the version.
func (s *searcher) dropVersion(m *match) error {
	_, below, versioned := strings.Cut(m.pattern, "/"+rules.VersionVar)
	if !versioned {
		return nil
	}
	for range strings.Count(below, "/") + 1 {
		m.Source = path.Dir(m.Source)
		m.Destination = path.Dir(m.Destination)
	}
	parent, err := s.walker.walk(m.Source)
	if err != nil {
		return fmt.Errorf("cannot take %s: %w", m.Source, err)
	}
	s.pin(&m.File, parent)
	return nil
}

func (s *searcher) holdsCLibrary(dir string) bool {
	triplet := elfinfo.Native().Triplet()
	dirs := text.JoinEach([]string{dir}, "", "lib64", triplet, "lib/"+triplet, "lib")
	return slices.ContainsFunc(text.JoinEach(dirs, "libc.so.6"), s.root.Exists)
}
