package main

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/davit-project/davit/internal/lists"
)

// The completions are static, so that pressing Tab never runs a program or probes a driver.
// Each finds the command by reading the words so far, and then offers that command's choices.

// cases returns the arms of a shell case statement on "COMMAND:PREVIOUS-WORD".
// files is the shell's command that offers file names, and offer the format of the one that offers a list of words.
func cases(pages []page, files, offer string) string {
	var out strings.Builder
	for _, p := range pages {
		for _, f := range p.flags {
			switch {
			case f.isFile:
				fmt.Fprintf(&out, "\t'%s:--%s') %s ;;\n", p.words, f.name, files)
			case f.value != "":
				fmt.Fprintf(&out, "\t'%s:--%s') ;;\n", p.words, f.name)
			}
		}
		fmt.Fprintf(&out, "\t'%s:'*) %s ;;\n", p.words, fmt.Sprintf(offer, p.offered()))
	}
	return out.String()
}

func commandPattern(pages []page) string {
	quoted := lists.Map(pages[1:], func(p page) string { return "'" + p.words + "'" })
	return strings.Join(quoted, " | ")
}

func (p page) offered() string {
	flags := lists.Map(p.flags, func(f flag) string { return "--" + f.name })
	return strings.Join(append(p.choices(), flags...), " ")
}

func bash(pages []page) string {
	return `# bash completion for davit
_davit() {
	local command=davit word choices=
	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		case "$command $word" in ` + commandPattern(pages) + `) command+=" $word" ;; esac
	done
	case "$command:$3" in
` + cases(pages, "compopt -o default", "choices='%s'") + `	esac
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$2")
}
complete -F _davit davit
`
}

func zsh(pages []page) string {
	return `#compdef davit
local command=davit word
for word in "${(@)words[2,CURRENT-1]}"; do
	case "$command $word" in ` + commandPattern(pages) + `) command+=" $word" ;; esac
done
case "$command:${words[CURRENT-1]}" in
` + cases(pages, "_files", "compadd -- %s") + "esac\n"
}

func fish(pages []page) string {
	quote := func(s string) string { return "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(s) + "'" }
	commands := strings.ReplaceAll(commandPattern(pages), " | ", " ")
	out := bytes.NewBufferString(`# fish completion for davit
function __davit_is
    set -l found davit
    for word in (commandline -opc)[2..-1]
        contains -- "$found $word" ` + commands + `; and set found "$found $word"
    end
    test "$found" = "$argv"
end
complete -c davit -f
`)
	for _, p := range pages {
		start := "complete -c davit -n '__davit_is " + p.words + "'"
		for _, choice := range p.choices() {
			usage := ""
			if sub := p.Command.Command(choice); sub != nil {
				usage = sub.Usage
			}
			fmt.Fprintln(out, start, "-a", choice, "-d", quote(usage))
		}
		for _, f := range p.flags {
			kind := ""
			if f.isFile {
				kind = " -rF"
			} else if f.value != "" {
				kind = " -x"
			}
			fmt.Fprintln(out, start+kind, "-l", f.name, "-d", quote(f.usage))
		}
	}
	return out.String()
}
