package dl

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

// String reads a C string from a fixed array, whether or not it is terminated, as valid UTF-8.
func String(array []byte) string {
	return strings.ToValidUTF8(strings.TrimSpace(unix.ByteSliceToString(array)), "\uFFFD")
}

// Filled returns the items of an array that a library says it wrote, however wrong its count is.
func Filled[T any, N int32 | uint32](array []T, count N) []T {
	return array[:min(max(int(count), 0), len(array))]
}

// UUID spells 16 bytes in the usual groups. It returns "" for all zeros, which a driver leaves where it has none.
func UUID(b [16]byte) string {
	if b == [16]byte{} {
		return ""
	}
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
