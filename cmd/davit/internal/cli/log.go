package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"github.com/davit-project/davit/internal/text"
)

// logHandler prints each record as one plain line, for a terminal or the journal.
type logHandler struct {
	out     io.Writer
	verbose bool
	// prefix has the values given to With, such as the kind.
	prefix string
}

func (h logHandler) Enabled(_ context.Context, level slog.Level) bool {
	return h.verbose || level >= slog.LevelWarn
}

func (h logHandler) Handle(_ context.Context, record slog.Record) error {
	line := "davit: " + h.prefix + record.Message
	record.Attrs(func(attr slog.Attr) bool {
		line += " " + attr.String()
		return true
	})
	_, err := fmt.Fprintln(h.out, text.Line(line))
	return err
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		h.prefix += attr.Value.String() + ": "
	}
	return h
}

func (h logHandler) WithGroup(string) slog.Handler { return h }
