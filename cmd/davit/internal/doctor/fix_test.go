package doctor

import (
	"os/exec"
	"testing"

	"github.com/davit-project/davit/internal/text"
	"github.com/davit-project/davit/tests/need"
)

func TestAShellReadsEachArgumentBack(t *testing.T) {
	bash := need.Program(t, "bash")
	for _, word := range []string{"", "/dev/a0", "a b", "a;b", "it's", "$(echo x)", "`echo x`", "a\nb'", "\x1b[2J7",
		"\xff", "é*", "~", "#", `a\`} {
		line := command("printf", "[%s]", word).Command
		if out, err := exec.Command(bash, "-c", line).Output(); err != nil || string(out) != "["+word+"]" ||
			text.Line(line) != line {
			t.Errorf("%q: %s gives %q, %v", word, line, out, err)
		}
	}
}
