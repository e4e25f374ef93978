package config

import (
	"fmt"
	"log/slog"
	"strings"

	"github.com/spf13/pflag"

	"github.com/delayd/delayd/internal/config/setting"
)

const flagLogFormat = "log-format"

// Logging says what a command logs, and how.
type Logging struct {
	LogLevel slog.Level
	LogJSON  bool
}

// AddLogFlags declares the flags.
func (l *Logging) AddLogFlags(flags *pflag.FlagSet) {
	flags.Var(level(&l.LogLevel), "log-level",
		"least `LEVEL` to log: debug, info, warn or error")
	flags.Var(setting.Choice(&l.LogJSON, map[string]bool{"text": false, "json": true}), flagLogFormat,
		"`FORMAT` of standard error: text, or json for one object a line")
}

// WantsJSONLog reports whether a command was asked for JSON. It reads the arguments and
// the variable again, since a mistake in another setting may have stopped that halfway.
func WantsJSONLog(flags *pflag.FlagSet, args []string, env setting.Env) bool {
	format := flags.Lookup(flagLogFormat)
	if format == nil {
		return false
	}
	alone := pflag.NewFlagSet("", pflag.ContinueOnError)
	alone.ParseErrorsAllowlist.UnknownFlags, alone.Usage = true, func() {}
	alone.AddFlag(format)
	if alone.Parse(args) == nil {
		_ = env.Apply(alone) // A format that can't be read stays as it was.
	}
	return format.Value.String() == "json"
}

func level(target *slog.Level) pflag.Value {
	parse := func(text string) (level slog.Level, err error) {
		if level.UnmarshalText([]byte(text)) != nil {
			return 0, fmt.Errorf("%.40q is not a log level; use debug, info, warn or error", text)
		}
		return level, nil
	}
	return setting.New(target, "level", parse, func(l slog.Level) string { return strings.ToLower(l.String()) })
}
