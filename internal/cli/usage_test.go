package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/config/setting"
)

func TestWrongUsageExitsWith2AndSaysTheFixWithoutASecret(t *testing.T) {
	t.Parallel()
	sh := nobody(t)
	for args, want := range map[string]string{
		"sned":                            "Did you mean this?\n  send",
		"help sned":                       `unknown command "sned"`,
		"dead":                            "use one of: count, list, purge, redrive",
		"dead revive":                     `no command "revive"`,
		"dead purge":                      "TOPIC is missing",
		"completion tcsh":                 "use one of: bash",
		"--json stats":                    "flags go after the command",
		"get":                             "ID is missing",
		"get a b":                         "too many arguments",
		"send":                            "TOPIC is missing",
		"send t hi":                       "say when: --delay",
		"send t hi --delay 90":            "seconds or milliseconds?",
		"send t hi --dealy 9s":            "did you mean --delay?",
		"send t -5 --delay 9s":            "put -- before",
		"send t hi --delay 9s --id=":      "--id is empty",
		"send t hi --at 2030-01-02T09:00": "no offset",
		"send t hi --delay 1s --at 2030-01-02T09:00:00Z":   "keep one",
		"send t hi --delay 1s --property a":                "NAME=VALUE",
		"send t hi --file -":                               "BODY can't go with --file",
		"send --file - --id a":                             "--id can't go with --file",
		"send a/b --file -":                                "defaults for the file's lines: topic",
		"reschedule a":                                     "say when",
		"list --state delivered":                           "delayd get ID",
		"list --limit 0":                                   "from 1 to",
		"list a --topic b":                                 "given twice",
		"group audit":                                      "say which topic",
		"group a.b --topic t":                              "no group can be named",
		"mirror --group g --from a --to b":                 "--delay is missing",
		"mirror --group g --from a --to b --delay 30":      "seconds or milliseconds?",
		"mirror --group g --from a --to a --delay 1s":      "copied for ever",
		"mirror --group g --from a --to %DLQ%g --delay 1s": "--to: ",
		"tail a.b":                         "no topic can be named",
		"stats --server ftp://u:hunter2@h": "must look like",
		"serve --redis redis://:hunter2%@h --webhook http://127.0.0.1:1": "as redis://user:password@host",
		"stats --json=hunter2":               "true or false",
		"serve":                              "no Redis is set",
		"serve --config /no/such.yaml":       "can't read the config file",
		"serve redis://:hunter2@h":           "takes only flags",
		"serve -redis=redis://:hunter2@h":    "did you mean --redis?",
		"serve ---webhook-secret=hunter2":    "malformed",
		"serve --redis redis://:hunter2@h:x": "--redis: ",
		"serve --webhook-secret hunter2!":    "not base64",
		"serve --listen redis://:hunter2@h":  "not HOST:PORT",
		"serve --shards redis://:hunter2" + strings.Repeat("x", 50) + "@h": "whole number",
		"dev --webhook-topics a": "no webhook",
	} {
		stderr := sh.fails(t, exitUsage, strings.Fields(args)...)
		assert.Contains(t, stderr, want, args)
		assert.NotContains(t, stderr, "hunter2", args)
	}
	assert.Contains(t, sh.with("DELAYD_JSON=yes").fails(t, exitUsage, "stats"), "DELAYD_JSON: it must be true or false")
}

func TestWithNoServerTheErrorSaysHowToStartOne(t *testing.T) {
	t.Parallel()
	sh := nobody(t)
	stderr := sh.fails(t, exitFailed, "stats")
	assert.Regexp(t, "nothing answers at http://127.0.0.1:\\d+ .*start a node with `delayd dev`", stderr)
	assert.NotContains(t, stderr, "hunter2")
	for _, args := range []string{"tail orders", "group g --topic orders", "mirror --group g --from a --to b --delay 1s"} {
		assert.Regexp(t, "no RocketMQ name server answers at 127.*`delayd dev`", sh.fails(t, exitFailed, strings.Fields(args)...))
	}
}

// eachCommand visits the commands that this package declares.
func eachCommand(visit func(*cobra.Command)) {
	a := &app{Process: Process{Args: []string{"delayd"}}}
	walk(a.rootCommand(), func(command *cobra.Command) {
		if path := command.CommandPath(); !strings.Contains(path, "help") && !strings.Contains(path, "completion ") {
			visit(command)
		}
	})
}

func TestHelpHasExamplesAndNoSecret(t *testing.T) {
	t.Parallel()
	sh := nobody(t).with("DELAYD_TOKEN=hunter2", "DELAYD_REDIS=redis://:hunter2@h", "DELAYD_WEBHOOK_SECRET=hunter2A")
	eachCommand(func(command *cobra.Command) {
		help := sh.ok(t, append(strings.Fields(command.CommandPath())[1:], "--help")...)
		assert.Contains(t, help, "Examples:", command.CommandPath())
		assert.NotContains(t, help, "hunter2")
	})
}

func TestVersionAndCompletionPrint(t *testing.T) {
	t.Parallel()
	assert.Regexp(t, `^delayd \S+ go1\.`, shell{}.ok(t, "version"))
	assert.NotEmpty(t, decode[binary](t, shell{}.ok(t, "version", "--json")).Version)
	assert.Contains(t, shell{}.ok(t, "completion", "bash"), "__start_delayd")
}

func TestNoVariableIsOneThatKubernetesInjects(t *testing.T) {
	t.Parallel()
	eachCommand(func(command *cobra.Command) {
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			assert.NotEmpty(t, setting.Env{setting.Variable(flag): "x"}.Unknown(nil), setting.Variable(flag))
		})
	})
}
