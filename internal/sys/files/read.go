package files

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"unicode/utf16"
)

// ReadText returns a file of at most limit bytes as UTF-8 without a byte order mark.
func ReadText(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := ReadAll(f, path, limit)
	return decode(data), err
}

// ReadAll returns the bytes of r as they are, and refuses more than limit of them.
func ReadAll(r io.Reader, name string, limit int64) ([]byte, error) {
	var buffer bytes.Buffer
	if f, ok := r.(*os.File); ok {
		if info, err := f.Stat(); err == nil && info.Size() > limit {
			return nil, tooLarge(name, limit)
		} else if err == nil {
			buffer.Grow(int(info.Size()) + bytes.MinRead)
		}
	}
	if n, err := buffer.ReadFrom(io.LimitReader(r, limit+1)); err != nil {
		return nil, err
	} else if n > limit {
		return nil, tooLarge(name, limit)
	}
	return buffer.Bytes(), nil
}

func tooLarge(name string, limit int64) error {
	return fmt.Errorf("%s is over the limit of %d MiB", name, limit>>20)
}

func decode(data []byte) []byte {
	var order binary.ByteOrder
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		order = binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		order = binary.BigEndian
	default:
		return bytes.TrimPrefix(data, []byte("\uFEFF"))
	}
	units := make([]uint16, len(data)/2-1)
	for i := range units {
		units[i] = order.Uint16(data[2+2*i:])
	}
	return []byte(string(utf16.Decode(units)))
}
