package cli

// The tests in this file generate parts of docs/reference from the code, and fail if a page is
// stale. `make docs` runs them with -update, which rewrites the pages.

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/config/setting"
)

const referenceDir = "../../docs/reference/"

var (
	update = flag.Bool("update", false, "rewrite the generated blocks of docs/reference")
	// generatedBlock matches a block from its opening marker, which names it, to its closing one.
	generatedBlock = regexp.MustCompile(`(?s)<!-- generated: (.+?) -->\n.*?<!-- end -->`)
)

func readDoc(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(referenceDir + page)
	require.NoError(t, err)
	return string(text)
}

// checkGenerated compares each generated block of a page, from the top down, with what generate
// returns for the block's name.
func checkGenerated(t *testing.T, page string, generate func(name string) string) {
	t.Helper()
	old := readDoc(t, page)
	require.Regexp(t, generatedBlock, old)
	fresh := generatedBlock.ReplaceAllStringFunc(old, func(block string) string {
		name := generatedBlock.FindStringSubmatch(block)[1]
		return fmt.Sprintf("<!-- generated: %s -->\n\n%s\n\n<!-- end -->", name, strings.TrimSpace(generate(name)))
	})
	if *update {
		require.NoError(t, os.WriteFile(referenceDir+page, []byte(fresh), 0o600))
		return
	}
	if fresh != old {
		oldLines := strings.Split(old, "\n")
		missing := slices.DeleteFunc(strings.Split(fresh, "\n"), func(line string) bool { return slices.Contains(oldLines, line) })
		t.Errorf("docs/reference/%s is stale: run `make docs`. The lines that it lacks:\n%s", page, strings.Join(missing, "\n"))
	}
}

func markdownTable(header []string, rows [][]string) string {
	var table strings.Builder
	for i, row := range slices.Insert(rows, 0, header) {
		for _, cell := range row {
			table.WriteString(strings.TrimRight("| "+strings.ReplaceAll(cell, "|", `\|`), " ") + " ")
		}
		table.WriteString("|\n")
		if i == 0 {
			table.WriteString(strings.Repeat("|---", len(header)) + "|\n")
		}
	}
	return table.String()
}

func codeSpan(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

func codeSpans(texts []string) string {
	return codeSpan(strings.Join(texts, "`, `"))
}

// flagMeaning is the flag's help text as Markdown.
func flagMeaning(f *pflag.Flag) string {
	return strings.NewReplacer("; or file:PATH or env:NAME", " (a [secret](configuration.md#secrets))", "*", `\*`).Replace(f.Usage)
}

// settingFlags returns the flags of serve that are also keys of the config file, sorted by name.
func settingFlags() *pflag.FlagSet {
	settings, flags := config.Defaults(), pflag.NewFlagSet("", pflag.ContinueOnError)
	settings.AddServeFlags(flags)
	return flags
}

func TestTheReferenceHasEverySetting(t *testing.T) {
	t.Parallel()
	checkGenerated(t, "configuration.md", func(string) string {
		var rows [][]string
		settingFlags().VisitAll(func(f *pflag.Flag) {
			rows = append(rows, []string{codeSpan(f.Name), codeSpan(setting.Variable(f)), codeSpan(f.DefValue), flagMeaning(f)})
		})
		return markdownTable([]string{"flag and key", "variable", "default", "meaning"}, rows)
	})

	examples := strings.Split(readDoc(t, "configuration.md"), "```yaml\n")[1:]
	require.NotEmpty(t, examples)
	for _, example := range examples {
		example, _, _ = strings.Cut(example, "```")
		assert.Contains(t, shell{}.ok(t, "serve", "--print-config", "--config", writeFile(t, example)), ", line 1\n")
	}
}

// flagLister describes the flags of one command after another, so that a flag which several
// commands share is described only the first time.
type flagLister struct {
	// described holds each flag that the page or configuration.md has described so far.
	described map[flagText]bool
	// common holds the flags that the page describes once for all commands that call a node.
	common map[flagText]bool
}

type flagText struct{ name, usage string }

func textOf(f *pflag.Flag) flagText { return flagText{f.Name, f.Usage} }

// ownFlags returns the command's flags, less --help and the common ones.
func (l *flagLister) ownFlags(command *cobra.Command) (flags []*pflag.Flag) {
	command.Flags().VisitAll(func(f *pflag.Flag) {
		if f.Name != "help" && !l.common[textOf(f)] {
			flags = append(flags, f)
		}
	})
	return flags
}

// describe returns a list item for each flag that is new, and the names of the others.
func (l *flagLister) describe(command *cobra.Command) (items string, known []string) {
	for _, f := range l.ownFlags(command) {
		if l.described[textOf(f)] {
			known = append(known, "--"+f.Name)
			continue
		}
		l.described[textOf(f)] = true
		items += fmt.Sprintf("- `--%s`: %s", f.Name, flagMeaning(f))
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
			items += " (default " + codeSpan(f.DefValue) + ")"
		}
		items += "\n"
	}
	return items, known
}

func nameOf(command *cobra.Command) string {
	return strings.TrimPrefix(command.CommandPath(), "delayd ")
}

func (l *flagLister) section(command *cobra.Command) string {
	const mostNames = 35 // Only the commands that take all of a node's settings share more.
	items, known := l.describe(command)
	shared := codeSpans(known)
	if len(known) > mostNames {
		shared = "a node's [settings](configuration.md#settings)"
	}
	name := codeSpan(nameOf(command))
	switch {
	case items == "":
		return fmt.Sprintf("%s takes %s.\n\n", name, shared)
	case shared == "":
		return fmt.Sprintf("%s takes:\n\n%s\n", name, items)
	}
	return fmt.Sprintf("%s takes %s, and:\n\n%s\n", name, shared, items)
}

// The blocks of cli.md are named "commands", "common flags", or by a list of commands.
func TestTheReferenceHasEveryCommandAndFlag(t *testing.T) {
	t.Parallel()
	var overview [][]string
	unlisted := map[string]*cobra.Command{}
	eachCommand(func(command *cobra.Command) {
		if command.HasSubCommands() && command.Name() != "completion" {
			return
		}
		unlisted[nameOf(command)] = command
		usage := strings.TrimSuffix(strings.TrimPrefix(command.UseLine(), "delayd "), " [flags]")
		overview = append(overview, []string{codeSpan(usage), command.Short})
	})
	lister := flagLister{described: map[flagText]bool{}}
	settingFlags().VisitAll(func(f *pflag.Flag) { lister.described[textOf(f)] = true })

	checkGenerated(t, "cli.md", func(block string) (text string) {
		switch block {
		case "commands":
			return markdownTable([]string{"command", "what it does"}, overview)
		case "common flags":
			common := map[flagText]bool{}
			for _, f := range lister.ownFlags(unlisted["stats"]) { // stats has no other flags
				common[textOf(f)] = true
			}
			text, _ = lister.describe(unlisted["stats"])
			lister.common = common
			return text
		}
		for name := range strings.SplitSeq(block, ", ") {
			require.Contains(t, unlisted, name, "cli.md names a command twice, or one that doesn't exist")
			text += lister.section(unlisted[name])
			delete(unlisted, name)
		}
		return text
	})
	for name, command := range unlisted {
		assert.Empty(t, lister.ownFlags(command), "add %q to a marker in docs/reference/cli.md, and run `make docs`", name)
	}
}

func fetchText(t require.TestingT, url string) string {
	response, err := http.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s", text)
	return string(text)
}

func TestTheReferenceHasEveryEndpoint(t *testing.T) {
	t.Parallel()
	// JSON is YAML, and a yaml.Node keeps the order of the paths.
	var spec struct{ Paths yaml.Node }
	require.NoError(t, yaml.Unmarshal([]byte(fetchText(t, startDev(t).url+"/openapi.json")), &spec))
	var rows [][]string
	for path := range slices.Chunk(spec.Paths.Content, 2) {
		for method := range slices.Chunk(path[1].Content, 2) {
			if method[0].Value == "parameters" {
				continue
			}
			var operation struct {
				Summary string
				Role    string `yaml:"x-role"`
			}
			require.NoError(t, method[1].Decode(&operation))
			endpoint := strings.ToUpper(method[0].Value) + " " + path[0].Value
			rows = append(rows, []string{codeSpan(endpoint), cmp.Or(operation.Role, "none"), operation.Summary})
		}
	}
	checkGenerated(t, "api.md", func(string) string { return markdownTable([]string{"endpoint", "role", "purpose"}, rows) })
}

// scrapeBusyNode returns the metrics of a node that has had reason to show every one of them.
func scrapeBusyNode(t *testing.T) (scrape string) {
	t.Helper()
	node := startDev(t, "--gateway-listen=127.0.0.1:0", "--relay-inbox=inbox", "--relay-topics=orders")
	node.ok(t, "send", "orders", "waiting", "--delay=1h")
	node.ok(t, "send", "orders", "due", "--delay=0s")
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		scrape = fetchText(t, node.url+"/metrics")
		for _, slowest := range []string{"consumer_late_seconds", "send_duration_seconds_count", "broker_up", "overdue_messages"} {
			assert.Contains(t, scrape, "\ndelayd_"+slowest+"{")
		}
	}, patience, 50*time.Millisecond)
	return scrape
}

func TestTheReferenceHasEveryMetric(t *testing.T) {
	t.Parallel()
	// A family's first series has all its labels.
	family := regexp.MustCompile(`(?m)^# HELP (\w+) (.*)\n# TYPE \w+ (\w+)\n(.*)`)
	labelName := regexp.MustCompile(`[{,](\w+)="`)
	rows := map[string][][]string{}
	for _, match := range family.FindAllStringSubmatch(scrapeBusyNode(t), -1) {
		name, help, kind, series := match[1], match[2], match[3], match[4]
		block, implied := "node metrics", []string{"le"}
		switch strings.Split(name, "_")[1] {
		case "go", "process":
			continue
		case "consumer":
			block, implied = "consumer metrics", []string{"cluster", "group"}
		}
		var labels []string
		for _, label := range labelName.FindAllStringSubmatch(series, -1) {
			if !slices.Contains(implied, label[1]) {
				labels = append(labels, label[1])
			}
		}
		if labels != nil {
			name += "{" + strings.Join(labels, ",") + "}"
		}
		rows[block] = append(rows[block], []string{codeSpan(name), kind, help})
	}
	checkGenerated(t, "monitoring.md", func(block string) string {
		defer delete(rows, block)
		return markdownTable([]string{"name and labels", "type", "meaning"}, rows[block])
	})
	assert.Empty(t, slices.Collect(maps.Keys(rows)), "monitoring.md lacks these blocks")
}
