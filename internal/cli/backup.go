package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/cli/backup"
	"github.com/delayd/delayd/internal/redisstore/export"
)

// This file has what the export and import commands share. The file format is in package backup.

var errNoRedis = usagef("no Redis is set; give --redis redis://HOST:6379")

// streamPath returns the FILE argument, or - for the standard stream.
func streamPath(args []string) (string, error) {
	switch {
	case len(args) == 0:
		return "-", nil
	case args[0] == "":
		return "", usagef("FILE is empty; name a file, or leave it out")
	case strings.Contains(args[0], "://"):
		return "", usagef("FILE is a URL; name a file, and give Redis after --redis")
	}
	return args[0], nil
}

// orInterrupted replaces the error that a Ctrl-C caused with a plain one.
func orInterrupted(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return errInterrupted
	}
	return err
}

// entryProgress counts an export's entries on a progress bar, and writes warnings above it.
type entryProgress struct {
	app   *app
	bar   *progress
	stage string

	entries, warnings int
	drawn             time.Time
}

func (m *entryProgress) observe(entry export.Entry) {
	m.count()
	if corrupt, ok := entry.(*export.Corrupt); ok {
		m.warn(nameCorrupt(corrupt) + " is damaged")
	}
}

func (m *entryProgress) count() {
	const redrawEvery = 100 * time.Millisecond
	m.entries++
	if m.bar.terminal == nil || time.Since(m.drawn) < redrawEvery {
		return
	}
	m.bar.clear()
	fmt.Fprintf(m.bar.terminal, "%s  ", m.stage)
	m.bar.draw(m.entries)
	m.drawn = time.Now()
}

func (m *entryProgress) warn(text string) {
	const maxWarnings = 100
	m.bar.clear()
	m.warnings++
	switch {
	case m.warnings <= maxWarnings:
		m.app.hint("%s", safe(text))
	case m.warnings == maxWarnings+1:
		m.app.hint("Any more are only counted.")
	}
}

func nameCorrupt(d *export.Corrupt) string {
	if d.Schedule != "" {
		return fmt.Sprintf("schedule %.128q", d.Schedule)
	}
	return nameMessage(d.ID, d.OrderKey)
}

func nameMessage(id, orderKey string) string {
	if orderKey == "" {
		return fmt.Sprintf("message %.128q", id)
	}
	return fmt.Sprintf("message %.128q of the order key %.128q", id, orderKey)
}

func describeCounts(c backup.Counts) string {
	parts := []string{plural(c.Scheduled, "scheduled message")}
	for _, kind := range []struct {
		count int
		noun  string
	}{
		{c.Dead, "dead letter"}, {c.Receipts, "receipt"}, {c.Cancels, "remembered cancel"},
		{c.Topics, "paused or limited topic"}, {c.Layouts, "layout"}, {c.Schedules, "schedule"}, {c.Damaged, "damaged record"},
	} {
		if kind.count > 0 {
			parts = append(parts, plural(kind.count, kind.noun))
		}
	}
	return strings.Join(parts, ", ")
}
