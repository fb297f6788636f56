package doctor

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

// Fix is one line for a shell.
type Fix struct {
	Command string `json:"command"`
	Note    string `json:"note,omitempty"`
}

// command quotes every argument, since paths and names come from drivers and other tools' specs.
func command(args ...string) Fix { return Fix{Command: strings.Join(lists.Map(args, quote), " ")} }

func sudo(args ...string) Fix { return command(append([]string{"sudo"}, args...)...) }

func (f Fix) withNote(note string) Fix { return Fix{f.Command, note} }

func (f Fix) then(next Fix) Fix { return Fix{f.Command + " && " + next.Command, next.Note} }

func quote(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@"
	if word != "" && strings.Trim(word, plain) == "" {
		return word
	}
	if utf8.ValidString(word) && text.Line(word) == word {
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	// A control character must neither reach the terminal nor change its meaning.
	var escaped strings.Builder
	for _, b := range []byte(word) {
		if strings.IndexByte(plain, b) >= 0 {
			escaped.WriteByte(b)
		} else {
			fmt.Fprintf(&escaped, `\%03o`, b)
		}
	}
	return "$'" + escaped.String() + "'"
}
