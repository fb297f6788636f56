package files

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// Versioned is a format of JSON file that states its version, and holds a T.
type Versioned[T any] struct {
	// Newest is the last version that this release reads.
	Newest int
	Mode   fs.FileMode
	// IfDamaged tells the user what to do about a file that cannot be decoded.
	IfDamaged string
}

// Read decodes the file at path into value. A missing file leaves value as it is.
func (v Versioned[T]) Read(path string, value *T) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return v.Decode(path, data, value)
}

// Decode looks at the version first, because a later one may have any other content.
func (v Versioned[T]) Decode(path string, data []byte, value *T) error {
	var head struct{ Version, Format int } // prepared claims call it format
	if err := json.Unmarshal(data, &head); err != nil {
		return v.Damaged(path, err)
	}
	version := cmp.Or(head.Version, head.Format)
	if version > v.Newest {
		return fmt.Errorf("%s has version %d, from a newer Davit, and this one reads up to %d; upgrade Davit",
			path, version, v.Newest)
	} else if version < 1 {
		return v.Damaged(path, errors.New(`it lacks "version"`))
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber() // a number in an untyped field keeps all its digits
	if err := decoder.Decode(value); err != nil {
		return v.Damaged(path, err)
	}
	return nil
}

// ErrDamaged is what the errors of Damaged wrap.
var ErrDamaged = errors.New("damaged")

// Damaged is the error for a file whose content is wrong.
func (v Versioned[T]) Damaged(path string, reason error) error {
	return fmt.Errorf("%s is %w (%w); %s", path, ErrDamaged, reason, v.IfDamaged)
}

// Write replaces the file at path, and creates its directories.
func (v Versioned[T]) Write(path string, value T) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return Write(path, append(data, '\n'), v.Mode)
}
