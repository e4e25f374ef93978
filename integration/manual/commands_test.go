package manual_test

import (
	"context"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/cli"
)

var (
	// shellToken matches a comment, a redirection, a word, or what ends a command.
	shellToken = regexp.MustCompile(`#.*|\d?[<>]+ *&?[^\s(]+|(?:'[^']*'|"[^"]*"|\$\([^)]*\)|[^\s'"|&;<>()])+|[\n|&;()]`)
	// notAnArgument matches the tokens that are comments and redirections.
	notAnArgument = regexp.MustCompile(`^(#|\d?[<>])`)
	quoted        = regexp.MustCompile(`'([^']*)'|"([^"]*)"`)
	// beforeArguments matches the start of a command that runs delayd, up to its arguments.
	beforeArguments = regexp.MustCompile(`^(\$ |do |\w+=\S* )*(delayd|go run \./cmd/delayd|docker compose exec (-T )?delayd delayd|docker run .* delayd)$`)
)

// delaydCommands returns the arguments of each command in a script that runs delayd.
func delaydCommands(script string) (commands [][]string) {
	var words []string
	start := 0 // the index of delayd's first argument in words, or 0 in another command
	for _, token := range shellToken.FindAllString(strings.ReplaceAll(script, "\\\n", " ")+"\n", -1) {
		switch {
		case strings.ContainsAny(token[:1], "\n|&;()"):
			if start > 0 {
				commands = append(commands, words[start:])
			}
			words, start = nil, 0
		case !notAnArgument.MatchString(token):
			words = append(words, quoted.ReplaceAllString(token, "$1$2"))
			if start == 0 && beforeArguments.MatchString(strings.Join(words, " ")) {
				start = len(words)
			}
		}
	}
	return commands
}

func TestDelaydsCommandsAreFoundInAScript(t *testing.T) {
	assert.Equal(t,
		[][]string{{"send", "t", `{"a": 1}`, "--delay", "5s"}, {"export"}, {"import", "--check"}, {"dev"}, {"stats"}},
		delaydCommands(`$ delayd send t '{"a": 1}' \
  --delay 5s # or: delayd get
A=b delayd export 2>log | gzip | delayd import --check
go run ./cmd/delayd dev &
docker compose exec delayd delayd stats > out
docker build --tag delayd .`))
}

// usageError returns what delayd finds wrong with a command line, or "" if nothing, without running
// the command. delayd reads its variables after it has accepted the command, its flags and its
// arguments, so an invalid variable stops it at that point.
func usageError(ctx context.Context, args []string) string {
	var stderr strings.Builder
	cli.Run(ctx, cli.Process{Args: append([]string{"delayd"}, args...), Environ: []string{"DELAYD_HELP=stop"}, Stdout: io.Discard, Stderr: &stderr})
	if acceptedUpToVariables.MatchString(stderr.String()) {
		return ""
	}
	return stderr.String()
}

// acceptedUpToVariables matches the error for the invalid variable. It also matches the errors for a
// page's file:PATH or env:NAME that doesn't exist here, which delayd finds at the same point.
var acceptedUpToVariables = regexp.MustCompile(`DELAYD_HELP: |can't read the secret|holds nothing`)

func TestEveryCommandLineInAScriptIsOneThatDelaydTakes(t *testing.T) {
	for _, wrong := range []string{"sned t", "dead revive", "get", "send t --dealy 1s", "send t --delay 90"} {
		assert.NotEmpty(t, usageError(t.Context(), strings.Fields(wrong)), wrong)
	}
	count := 0
	for name, page := range pages(t) {
		for _, args := range delaydCommands(strings.Join(page.Scripts(), "\n")) {
			count++
			assert.Empty(t, usageError(t.Context(), args), "%s: delayd %q", name, args)
		}
	}
	assert.Greater(t, count, 40)
}

var (
	// mention matches a command in a sentence, where arguments may be missing or be placeholders.
	mention  = regexp.MustCompile(`^delayd((?: [a-z]+)+)([^|]*)`)
	flagName = regexp.MustCompile(`--[a-z-]+`)
)

func TestEveryCommandAndFlagInASentenceExists(t *testing.T) {
	for name, page := range pages(t) {
		for _, span := range codeSpan.FindAllStringSubmatch(page.Prose(), -1) {
			match := mention.FindStringSubmatch(span[1])
			if match == nil {
				continue
			}
			var help strings.Builder
			args := strings.Fields("delayd" + match[1] + " --help")
			cli.Run(t.Context(), cli.Process{Args: args, Stdout: &help, Stderr: &help})
			_, usage, _ := strings.Cut(help.String(), "Usage:")
			assert.NotEmpty(t, usage, "%s: %s: %s", name, span[0], &help)
			if strings.Contains(usage, "[command]") { // Otherwise any further words are its arguments.
				assert.Contains(t, usage, "delayd"+match[1]+" [command]", "%s: %s", name, span[0])
			}
			for _, flag := range flagName.FindAllString(match[2], -1) {
				assert.Contains(t, usage, flag+" ", "%s: %s", name, span[0])
			}
		}
	}
}
