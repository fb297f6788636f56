package plan

import (
	"flag"
	"fmt"
	"io"

	"github.com/davit-project/davit/internal/spec/hookcall"
)

// ParseFlags reads the flags of the modes that take requests.
func ParseFlags(args []string) (Options, error) {
	var o Options
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&o.ConfigFile, "config", "", "")
	flags.Func("spec-dir", "", func(dir string) error {
		o.SpecDirs = append(o.SpecDirs, dir)
		return nil
	})
	if flags.Parse(args) != nil || flags.NArg() > 0 {
		return o, fmt.Errorf("%w: this mode takes only --config FILE and --spec-dir DIR", hookcall.ErrUsage)
	}
	return o, nil
}
