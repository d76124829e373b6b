package cli

import (
	"context"
	"log/slog"
)

// warnings shows log records as the command line's own warnings.
type warnings struct{ redact func(string) string }

func (warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
func (w warnings) WithAttrs([]slog.Attr) slog.Handler             { return w }
func (w warnings) WithGroup(string) slog.Handler                  { return w }

func (w warnings) Handle(_ context.Context, record slog.Record) error {
	line := record.Message
	record.Attrs(func(attr slog.Attr) bool {
		if attr.Key == "error" {
			line += ": " + attr.Value.String()
		} else {
			line += " (" + attr.String() + ")"
		}
		return true
	})
	warn(w.redact(line))
	return nil
}
