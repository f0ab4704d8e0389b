// Package logs makes the logger of a process.
package logs

import (
	"io"
	"log/slog"
)

// New returns a logger that writes lines of text or of JSON.
func New(w io.Writer, level slog.Level, json bool) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if json {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
