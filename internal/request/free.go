package request

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/davit-project/davit/internal/lists"
)

// freeName asks for one device that nobody has, and freeName:N for N of them.
const freeName = "free"

// IsFree reports whether a name asks for free devices.
func IsFree(name string) bool {
	word, _, _ := strings.Cut(name, ":")
	return isKeyword(word, freeName)
}

// FreeCount returns how many free devices the request asks for.
func (q Request) FreeCount() (count int, err error) {
	for _, name := range lists.Filter(q.Names, IsFree) {
		number := uint64(1)
		if _, typed, hasNumber := strings.Cut(name, ":"); hasNumber {
			number, err = strconv.ParseUint(typed, 10, 16)
		}
		if err != nil || number < 1 {
			return 0, fmt.Errorf("%.80q is no number of devices; write it like %s:2", name, freeName)
		}
		count += int(number)
	}
	return count, nil
}
