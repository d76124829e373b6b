package daemon

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"gopkg.in/natefinch/lumberjack.v2"

	"example.com/weft/internal/config"
)

func logFile(home config.Home) string { return filepath.Join(home.Logs(), "weft.log") }

// Log returns the server's log, which keeps four files of 5 MB and no secrets.
func Log(home config.Home, redact func(string) string) (slog.Handler, io.Closer) {
	file := &lumberjack.Logger{Filename: logFile(home), MaxSize: 5, MaxBackups: 3}
	return slog.NewTextHandler(file, &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if kind := attr.Value.Kind(); kind == slog.KindString || kind == slog.KindAny {
			attr.Value = slog.StringValue(redact(attr.Value.String()))
		}
		return attr
	}}), file
}

// Tail shows the log's last lines. If it follows, it then shows new ones until ctx ends.
func Tail(ctx context.Context, home config.Home, lines int, follow bool, show func(string) error) error {
	for shown := int64(-1); ; {
		if info, err := os.Stat(logFile(home)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		} else if err == nil && info.Size() != shown {
			data, err := os.ReadFile(logFile(home))
			if err != nil {
				return err
			}
			fresh := strings.SplitAfter(string(data), "\n")
			if fresh = fresh[max(len(fresh)-1-lines, 0):]; shown >= 0 {
				if shown > int64(len(data)) { // it was rotated
					shown = 0
				}
				fresh = []string{string(data[shown:])}
			}
			if err := show(strings.Join(fresh, "")); err != nil {
				return err
			}
			shown = int64(len(data))
		}
		if !follow || await(ctx, 250*time.Millisecond, func() bool { return ctx.Err() != nil }) {
			return nil
		}
	}
}
