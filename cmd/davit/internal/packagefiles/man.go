package main

import (
	"fmt"
	"strings"
)

// roff escapes running text. Each line starts with a mark that keeps a dot from being a request.
func roff(s string) string {
	escaper := strings.NewReplacer(`\`, `\e`, "-", `\-`, "`", `\(ga`, "'", `\(aq`, "\n\n", "\n.PP\n\\&", "\n", "\n\\&")
	return `\&` + escaper.Replace(s)
}

func manPage(p page, version string) string {
	var out strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&out, format+"\n", args...) }
	line(`.TH %s 1 "" "Davit %s" "User Commands"`, strings.ToUpper(p.manName()), version)
	line(".SH NAME\n%s \\- %s", p.manName(), roff(p.Usage))
	operands := p.ArgsUsage
	if len(p.VisibleCommands()) > 0 {
		operands = "COMMAND"
	}
	line(".SH SYNOPSIS\n.B %s\n%s", p.words, roff(strings.TrimSpace("[options] "+operands)))
	if p.Description != "" {
		line(".SH DESCRIPTION\n%s", roff(p.Description))
	}
	if len(p.VisibleCommands()) > 0 {
		line(".SH COMMANDS")
	}
	for _, sub := range p.VisibleCommands() {
		line(".TP\n.BR %s (1)\n%s", roff(p.manName()+"-"+sub.Name), roff(sub.Usage))
	}
	line(".SH OPTIONS")
	for _, f := range p.flags {
		line(".TP\n\\fB%s\\fR \\fI%s\\fR\n%s", roff("--"+f.name), roff(f.value), roff(f.usage))
	}
	line(".SH EXIT STATUS\n0 when done, 1 on failure, 2 for wrong usage.")
	if p.words == "davit" {
		line(".SH FILES\n.TP\n.I /etc/davit/config.toml\nThe config, followed by config.d/*.toml.\n" +
			"Its [specs] table sets what the flags that shape specs do, and a flag wins.\n.TP\n.I /run/cdi\nThe specs.")
		line(".SH SEE ALSO\n.BR davit\\-hook (1),\n.BR davit\\-runtime (1)")
	} else {
		line(".SH SEE ALSO\n.BR davit (1),\nfor the options that go before the command.")
	}
	return out.String()
}
