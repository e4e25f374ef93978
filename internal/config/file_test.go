package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/config/setting"
)

// load gathers settings as `delayd serve` does.
func load(t *testing.T, file string, environ []string, args ...string) (config.Server, *pflag.FlagSet, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "delayd.yaml")
	require.NoError(t, os.WriteFile(path, []byte(file), 0o600))
	settings := config.Defaults()
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	settings.AddServeFlags(flags)
	require.NoError(t, flags.Parse(args))
	err := setting.ParseEnv(environ).Apply(flags)
	if err == nil {
		err = settings.ApplyFile(flags, path, setting.ParseEnv(environ))
	}
	return settings, flags, err
}

const cleanFile = `redis: redis://127.0.0.1:6379/2
rocketmq: a:9876,b:9876
max-attempts: 3
receipts: 7d
room: 杭州
`

func TestAFileAsPeopleSaveItGivesTheSameSettings(t *testing.T) {
	want := config.Defaults()
	want.Redis, want.RocketMQ.NameServers = "redis://127.0.0.1:6379/2", []string{"a:9876", "b:9876"}
	want.MaxAttempts, want.Receipts, want.Room = 3, 7*24*time.Hour, "杭州"

	replace := func(old, with string) string { return strings.ReplaceAll(cleanFile, old, with) }
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(replace("\n", "\r\n"))
		require.NoError(t, err)
		return text
	}
	for name, file := range map[string]string{
		"clean":            cleanFile,
		"BOM":              "\ufeff" + cleanFile,
		"UTF-16LE":         utf16(unicode.LittleEndian),
		"UTF-16BE":         utf16(unicode.BigEndian),
		"CRLF":             replace("\n", "\r\n"),
		"blank lines":      "\n\n" + replace("\n", "  \n\n"),
		"no final newline": strings.TrimSpace(cleanFile),
		"comments":         "# delayd\n---\n" + replace("\n", " # why\n"),
		"letter case":      replace("max-attempts", "Max-Attempts"),
		"underscores":      replace("max-attempts", "MAX_ATTEMPTS"),
		"quotes":           replace(": 3", `: "3"`),
		"leading zero":     replace(": 3", ": 003"),
		"flow list":        replace("a:9876,b:9876", `["a:9876", "b:9876"]`),
		"block list":       replace("a:9876,b:9876", "\n  - a:9876\n  - b:9876"),
		"semicolons":       replace(",", "; "),
		"block scalar":     replace("杭州", "|\n  杭州"),
	} {
		t.Run(name, func(t *testing.T) {
			got, _, err := load(t, file, nil)
			require.NoError(t, err)
			assert.EqualExportedValues(t, want, got)
		})
	}
}

func TestAFileWithNoSettingsChangesNothing(t *testing.T) {
	for _, file := range []string{"", "\ufeff", "# nothing yet\n", "---\n"} {
		got, _, err := load(t, file, nil)
		require.NoError(t, err)
		assert.EqualExportedValues(t, config.Defaults(), got)
		assert.Zero(t, got.Routing())
	}
}

func TestYAMLTypesDoNotChangeAValue(t *testing.T) {
	got, _, err := load(t, "namespace: 010\nroom: no\nshards: 010\n", nil)
	require.NoError(t, err)
	assert.Equal(t, "010", got.Namespace)
	assert.Equal(t, "no", got.Room)
	assert.Equal(t, 10, got.Shards)
}

func TestAFaultInTheFileIsRefusedWithItsLineAndNoSecret(t *testing.T) {
	for line, want := range map[string]string{
		"max-atempts: 3":                      `line 2: unknown key "max-atempts"; did you mean max-attempts?`,
		"maxAttempts: 3":                      "did you mean max-attempts?",
		"redis_url: redis://:hunter2@h":       "did you mean redis?",
		"route: []":                           "did you mean routes?",
		"config: other.yaml":                  `line 2: unknown key "config"`,
		"Room: b":                             "line 2: room is already set on line 1",
		"---\nshards: 4":                      "line 2: a second YAML document",
		"receipts: 600":                       "line 2: receipts: ",
		"receipts: 5ms":                       "line 2: receipts: 5ms is too short; the least is 1s",
		"shards: 1,000":                       `line 2: shards: "1,000" is not a whole number from 0 to 256`,
		"max-attempts: 0":                     "line 2: max-attempts: ",
		"listen: 7480":                        `line 2: listen: "7480" is not HOST:PORT`,
		"rocketmq: namesrv":                   `line 2: rocketmq: "namesrv" is not a RocketMQ name server's address; write host:port`,
		"log-level: loud":                     "line 2: log-level: ",
		"webhook-topics: a/b":                 "line 2: webhook-topics: no topic can match",
		"namespace:":                          "line 2: namespace: it has no value",
		"namespace: [a, b]":                   "line 2: namespace: it takes a plain value",
		"namespace: ${STAGE}":                 "line 2: namespace: ${...} is not expanded",
		"redis:\n  password: hunter2":         "line 2: redis: it takes a plain value",
		"redis: redis://:hunter2@h:port":      "line 2: redis: ",
		"webhook: https://u:hunter2@h:port":   "line 2: webhook: the webhook URL is not valid",
		"webhook-secret: !hunter2":            "line 2: webhook-secret: YAML gives",
		"webhook-secret: &hunter2 x":          "line 2: webhook-secret: YAML gives",
		"webhook-secret: *hunter2":            "put it in quotes",
		"webhook-secret:hunter2\nshards: 1":   "line 2: ",
		"webhook-secret=hunter2: x":           "line 2: this is no key",
		"\tshards: 4":                         "line 2: ",
		"namespace: caf\xe9\nmax-attempts: 3": "save it as UTF-8",
	} {
		t.Run(line, func(t *testing.T) {
			_, _, err := load(t, "room: a\n"+line+"\n", nil)
			require.ErrorContains(t, err, want)
			_, cause, _ := strings.Cut(err.Error(), "delayd.yaml") // the path holds the test's name
			assert.NotContains(t, cause, "hunter2")
		})
	}
}

func TestAnOverriddenValueIsStillChecked(t *testing.T) {
	_, _, err := load(t, "receipts: 600\n", nil, "--receipts", "1m")
	assert.ErrorContains(t, err, "line 1: receipts")
}

func TestAnOversizeFileIsRefused(t *testing.T) {
	_, _, err := load(t, strings.Repeat("#\n", 1<<20), nil)
	assert.ErrorContains(t, err, "limit of 1 MiB")
}
