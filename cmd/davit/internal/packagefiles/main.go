// Command packagefiles makes the files that are derived from Davit's programs: man pages
// and completions from the command definitions, an SBOM and licence notices from the binaries.
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	davit "github.com/davit-project/davit/cmd/davit/internal/cli"
	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/sys/files"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 || os.Getenv("VERSION") == "" {
		log.Fatal("usage: VERSION=1.2.3 packagefiles PROGRAMS-DIR OUTPUT-DIR")
	}
	if err := generate(os.Args[1], os.Args[2], os.Getenv("VERSION")); err != nil {
		log.Fatal(err)
	}
}

func generate(programs, output, version string) error {
	pages := commandTree(davit.App())
	contents := map[string]string{"davit.bash": bash(pages), "davit.zsh": zsh(pages), "davit.fish": fish(pages)}
	for _, page := range pages {
		contents[page.manName()+".1"] = manPage(page, version)
	}
	modules, err := linkedModules(programs)
	if err != nil {
		return err
	}
	contents["sbom.cdx.json"], err = sbom(programs, version, modules)
	if err != nil {
		return err
	}
	contents["third-party-licenses"], err = licenses(modules)
	if err != nil {
		return err
	}
	for name, content := range contents {
		if err := files.Write(filepath.Join(output, name), []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// page is davit itself, or one command at any depth.
type page struct {
	words string // "davit partition list"
	*cli.Command
	flags []flag
}

type flag struct {
	name, usage string
	value       string // the placeholder, or "" for a switch
	isFile      bool
}

func (p page) manName() string { return strings.ReplaceAll(p.words, " ", "-") }

// choices are the words that may follow: subcommands, or the alternatives in an ArgsUsage of "a|b|c".
func (p page) choices() []string {
	words := lists.Map(p.VisibleCommands(), func(sub *cli.Command) string { return sub.Name })
	if strings.Contains(p.ArgsUsage, "|") && !strings.ContainsAny(p.ArgsUsage, " [") {
		words = append(words, strings.Split(p.ArgsUsage, "|")...)
	}
	return words
}

func commandTree(app *cli.App) (pages []page) {
	var add func(string, *cli.Command)
	add = func(words string, c *cli.Command) {
		p := page{words: words, Command: c, flags: lists.Map(c.VisibleFlags(), describeFlag)}
		p.flags = append(p.flags, flag{name: "help", usage: "show help"})
		if len(pages) == 0 {
			p.flags = append(p.flags, flag{name: "version", usage: "print the version and commit"})
		}
		pages = append(pages, p)
		for _, sub := range c.VisibleCommands() {
			add(fmt.Sprint(words, " ", sub.Name), sub)
		}
	}
	top := &cli.Command{Usage: app.Usage, Description: app.Description, Flags: app.Flags, Subcommands: app.Commands}
	add(app.Name, top)
	return pages
}

func describeFlag(f cli.Flag) flag {
	doc := f.(cli.DocGenerationFlag)
	described := flag{name: f.Names()[0], usage: strings.ReplaceAll(doc.GetUsage(), "`", "")}
	if doc.TakesValue() {
		described.value = "VALUE"
		if parts := strings.Split(doc.GetUsage(), "`"); len(parts) > 2 {
			described.value = parts[1]
		}
	}
	switch f := f.(type) {
	case *cli.StringFlag:
		described.isFile = f.TakesFile
		if f.Value != "" {
			described.usage += " (default: " + f.Value + ")"
		}
	case *cli.StringSliceFlag:
		described.isFile = f.TakesFile
	}
	for _, variable := range doc.GetEnvVars() {
		described.usage += "; also set by $" + variable
	}
	return described
}
