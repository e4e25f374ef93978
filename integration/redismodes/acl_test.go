//go:build integration

package redismodes_test

import (
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/servers"
)

const (
	adminPassword = "the admin's"
	user          = "delayd"
	sentinelUser  = "delayd-sentinel"
	// userPassword has every character that a URL gives a meaning.
	userPassword = "p/a?s#s%w@o:r+d&"
)

// exportRules are what docs/guides/redis.md adds for an export.
var exportRules = []string{"+zscan", "+scan"}

// documentedRules returns the rules of the code block in docs/guides/redis.md that starts with ACL SETUSER and the name.
func documentedRules(t *testing.T, name string) []string {
	t.Helper()
	doc, err := os.ReadFile("../../docs/guides/redis.md")
	require.NoError(t, err)
	match := regexp.MustCompile("ACL SETUSER " + name + " ([^`]*)```").FindSubmatch(doc)
	require.NotNil(t, match, "docs/guides/redis.md has no rule for %s", name)
	return strings.Fields(strings.NewReplacer(`\`, "", "'", "", ">PASSWORD", ">"+userPassword).Replace(string(match[1])))
}

func setUser(t *testing.T, server *servers.RedisServer, name string, rules []string) {
	t.Helper()
	require.NoError(t, server.Admin.ACLSetUser(t.Context(), name, rules...).Err())
}

// withUser creates the documented user for a namespace, and returns a URL that logs in as it.
func (d deployment) withUser(t *testing.T, namespace string, more ...string) string {
	t.Helper()
	rules := append(documentedRules(t, user), more...)
	for i := range rules {
		rules[i] = strings.Replace(rules[i], redisstore.DefaultNamespace+":", namespace+":", 1)
	}
	for _, server := range slices.Concat(d.masters, d.replicas) {
		setUser(t, server, user, rules)
	}
	for _, server := range d.sentinels {
		setUser(t, server, sentinelUser, documentedRules(t, sentinelUser))
	}
	return withLogin(t, d.url, user, userPassword)
}

func withLogin(t *testing.T, rawURL, name, password string) string {
	t.Helper()
	u, err := url.Parse(rawURL)
	require.NoError(t, err)
	if !strings.HasSuffix(u.Scheme, "+sentinel") {
		u.User = url.UserPassword(name, password)
		return u.String()
	}
	u.User = url.UserPassword(sentinelUser, userPassword)
	return withParameters(u.String(), url.Values{"username": {name}, "password": {password}})
}

func withParameters(rawURL string, parameters url.Values) string {
	if strings.Contains(rawURL, "?") {
		return rawURL + "&" + parameters.Encode()
	}
	return rawURL + "?" + parameters.Encode()
}

// requireNothingDenied reads the ACL log, and so also finds denied commands whose errors delayd ignores.
func (d deployment) requireNothingDenied(t *testing.T) {
	t.Helper()
	for _, server := range slices.Concat(d.masters, d.replicas, d.sentinels) {
		denied, err := server.Admin.Do(t.Context(), "acl", "log").Slice()
		require.NoError(t, err)
		require.Empty(t, denied)
	}
}

func TestTheACLRuleKeepsANodeInItsNamespace(t *testing.T) {
	t.Parallel()
	url := standalone.start(t, servers.RedisSetup{Password: adminPassword}, 0).withUser(t, redisstore.DefaultNamespace)

	assert.ErrorContains(t, newNode(t, url, "--namespace", "other").TryStart(t), "NOPERM")
	client := connect(t, url)
	for _, command := range [][]any{{"get", "other"}, {"publish", "other", "x"}, {"flushall"}, {"config", "get", "*"}, {"keys", "*"}} {
		assert.ErrorContains(t, client.Do(t.Context(), command...).Err(), "NOPERM", command)
	}
}

func TestExportAndImportNeedOnlyScansBesideTheACLRule(t *testing.T) {
	t.Parallel()
	d := cluster.start(t, servers.RedisSetup{Password: adminPassword}, 0)
	url, file := d.withUser(t, "*", exportRules...), filepath.Join(t.TempDir(), "backup.jsonl")
	messages := spread(time.Hour)
	startNode(t, url).submit(messages)

	for _, args := range [][]string{{"export", file}, {"import", file, "--namespace", "copy"}} {
		output, err := exec.CommandContext(t.Context(), servers.Delayd(t), append(args, "--redis", url)...).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}

	stats, err := openStore(t, url, "copy", memory).Stats(t.Context())
	require.NoError(t, err)
	assert.Equal(t, len(messages), stats.Scheduled)
	d.requireNothingDenied(t)
}

// The other tests show that the rule is enough for the code that they happen to run. This one
// searches the source for every Redis command.
func TestTheACLRuleHasEachCommandInTheCodeAndNoOther(t *testing.T) {
	t.Parallel()
	var allowed []string
	for _, rule := range documentedRules(t, user) {
		if command, allows := strings.CutPrefix(rule, "+"); allows {
			allowed = append(allowed, command)
		}
	}
	inScripts := namesIn(t, `call(?:_with)?\('(\w+)'`, ".lua")
	inGo := namesIn(t, `(?:[cC]lient|Redis|pipe|master)\.([A-Z]\w+?)(?:Args)?(?:WithScores)?\(`, ".go")
	// Each method of go-redis's client is taken for the Redis command of the same name, but for these.
	// Do and ConfigGet send only commands that the page lists as additions, or that are optional.
	skipped := []string{"addhook", "close", "clusternodes", "configget", "do", "pipeline", "process"}
	isMethod := map[string]bool{}
	for method := range reflect.TypeFor[redis.UniversalClient]().Methods() {
		isMethod[strings.ToLower(method.Name)] = true
	}
	inGo = slices.DeleteFunc(inGo, func(name string) bool { return !isMethod[name] || slices.Contains(skipped, name) })
	indirect := []string{"evalsha", "wait", "select", "asking", "cluster|slots", "cluster|shards", "cluster|nodes"}

	assert.ElementsMatch(t, slices.Compact(slices.Sorted(slices.Values(slices.Concat(inScripts, inGo, indirect)))), allowed)
}

// namesIn returns, in lower case, what the pattern captures in the node's source files that have the
// extension. It leaves out the export, whose extra commands are in exportRules.
func namesIn(t *testing.T, pattern, extension string) (names []string) {
	t.Helper()
	project, name := os.DirFS("../.."), regexp.MustCompile(pattern)
	for _, folder := range []string{"internal/redisstore", "internal/daemon"} {
		require.NoError(t, fs.WalkDir(project, folder, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != extension || strings.HasSuffix(path, "_test.go") || strings.Contains(path, "/export") {
				return err
			}
			source, err := fs.ReadFile(project, path)
			for _, match := range name.FindAllSubmatch(source, -1) {
				names = append(names, strings.ToLower(string(match[1])))
			}
			return err
		}))
	}
	require.NotEmpty(t, names)
	return names
}
