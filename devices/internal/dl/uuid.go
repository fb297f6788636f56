package dl

import "fmt"

// UUID spells 16 bytes in the usual groups. It returns "" for all zeros, which a driver leaves where it has none.
func UUID(b [16]byte) string {
	if b == [16]byte{} {
		return ""
	}
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
