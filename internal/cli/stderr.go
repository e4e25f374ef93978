package cli

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"strings"

	"github.com/delayd/delayd/internal/config"
)

// logger makes the command's logger. From then on, hints and errors have its format too.
func (a *app) logger(settings config.Logging) *slog.Logger {
	a.logsJSON.Store(settings.LogJSON)
	logger := a.newLogger(settings.LogLevel)
	if a.SetClientLoggers != nil {
		a.SetClientLoggers(logger)
	}
	return logger
}

func (a *app) newLogger(level slog.Level) *slog.Logger {
	if a.logsJSON.Load() {
		return slog.New(slog.NewJSONHandler(a.Stderr, &slog.HandlerOptions{Level: level, ReplaceAttr: spellDuration}))
	}
	return slog.New(slog.NewTextHandler(a.Stderr, &slog.HandlerOptions{Level: level}))
}

// spellDuration gives a duration its unit. In JSON it would be a bare number of nanoseconds.
func spellDuration(_ []string, attr slog.Attr) slog.Attr {
	if attr.Value.Kind() == slog.KindDuration {
		return slog.String(attr.Key, attr.Value.String())
	}
	return attr
}

// hint writes a line for the person at the terminal. It goes to standard error, so pipes don't get it.
func (a *app) hint(format string, args ...any) {
	a.writeStderr(slog.LevelInfo, "", fmt.Sprintf(format, args...))
}

func (a *app) printError(cause string) {
	a.writeStderr(slog.LevelError, "delayd: ", safeLines(hideLogins(cause)))
}

// writeStderr writes a line whatever --log-level is. The level only labels it in JSON.
func (a *app) writeStderr(level slog.Level, prefix, text string) {
	if a.logsJSON.Load() {
		a.newLogger(level).Log(context.Background(), level, text) //nolint:sloglint // The text is all that there is.
		return
	}
	fmt.Fprintln(a.Stderr, prefix+text)
}

// login matches the user and password of a URL, also one that was cut short when it was quoted.
var login = regexp.MustCompile(`://\S*@|://[^\s/:]*:[^\s/"]*[^\s/"\d,;:)][^\s/"]*"`)

// hideLogins covers a URL that was put where something else belongs, and is quoted back as a bad value.
func hideLogins(text string) string {
	return login.ReplaceAllStringFunc(text, func(match string) string {
		if strings.EqualFold(match, "://user:password@") {
			return match // It is delayd's own advice.
		}
		return "://(hidden)" + match[len(match)-1:]
	})
}
