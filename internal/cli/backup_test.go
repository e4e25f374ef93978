package cli

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/delayd/delayd/internal/intake/topicset"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/message"
)

// withBacklog returns a shell whose Redis has the messages a and b, in two shards.
func withBacklog(t *testing.T) (shell, *miniredis.Miniredis) {
	t.Helper()
	server := miniredis.RunT(t)
	url := "redis://" + server.Addr() + "?read_timeout=-1"
	client, err := connect.Open(url)
	require.NoError(t, err)
	defer client.Close()
	st, err := redisstore.Open(t.Context(), client, redisstore.Options{Shards: 2})
	require.NoError(t, err)
	for _, id := range []string{"a", "b"} {
		m := message.Message{ID: id, Topic: "orders", Body: []byte("订单 " + id), Due: message.After(time.Hour)}
		require.NoError(t, st.Within(topicset.All()).Submit(t.Context(), m)[0].Err)
	}
	return shell{}.with("DELAYD_REDIS=" + url), server
}

func TestAnExportIsImportedOnceIntoAnyNumberOfShards(t *testing.T) {
	t.Parallel()
	sh, _ := withBacklog(t)
	sh, path := sh.with("DELAYD_SHARDS=5"), filepath.Join(t.TempDir(), "backup.jsonl")
	_, stderr := sh.run(t, exitDone, "export", path)
	assert.Equal(t, "Exported from delayd: 2 scheduled messages.\n", stderr)
	assert.Equal(t, "The export is whole: 2 scheduled messages.\n", shell{}.ok(t, "import", path, "--check"))

	assert.Contains(t, sh.ok(t, "import", path, "--namespace=new"), "2 imported into new (5 shards), 0 already there, 0 left out.")
	assert.Regexp(t, `"imported":0,"already_there":2,`, sh.ok(t, "import", path, "--namespace=new", "--json"))
	assert.Contains(t, sh.ok(t, "import", path, "--namespace=same", "--shards=0"), "(2 shards)")
	assert.Contains(t, sh.fails(t, exitFailed, "import", path, "--namespace=same"), "has 2 shards, not 5")
}

func TestAnExportIsReadHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	sh, _ := withBacklog(t)
	file := sh.ok(t, "export")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(file)
	require.NoError(t, err)
	for namespace, text := range map[string]string{
		"bom": "\ufeff" + file, "crlf": strings.ReplaceAll(file, "\n", "\r\n"), "blank": strings.ReplaceAll(file, "\n", " \n\n"),
		"no-last-newline": strings.TrimSpace(file), "powershell": utf16,
		"spaced-times": regexp.MustCompile(`(-\d\d)T`).ReplaceAllString(file, "$1 "),
	} {
		sh.reading(text).ok(t, "import", "--namespace", namespace)
		assert.Contains(t, sh.ok(t, "export", "--namespace", namespace), `"body":"订单 b"`, namespace)
	}
}

func TestABadFileImportsNothingAndABadPipeSaysHowFarItCame(t *testing.T) {
	t.Parallel()
	sh, server := withBacklog(t)
	file := sh.ok(t, "export")
	cut := file[:strings.LastIndex(file, `{"type":"end"`)]
	assert.Regexp(t, `(?s)line 3: .*cut short.*Nothing was imported`, sh.fails(t, exitFailed, "import", writeFile(t, cut), "--namespace=new"))
	assert.False(t, server.Exists("new:format"))

	pipe := sh
	pipe.stdin = io.MultiReader(strings.NewReader(cut)) // It can't seek.
	assert.Contains(t, pipe.fails(t, exitFailed, "import", "--namespace=new"), "stopped after 2 entries")
	assert.Contains(t, sh.reading(file).ok(t, "import", "--namespace=new"), "2 already there")
}

func TestAFailedExportLeavesTheLastBackupAndMakesNoNamespace(t *testing.T) {
	t.Parallel()
	sh, server := withBacklog(t)
	path := writeFile(t, "the last backup")
	assert.Contains(t, sh.fails(t, exitFailed, "export", path, "--namespace=dealyd"), `has no namespace "dealyd"`)
	assert.False(t, server.Exists("dealyd:format"))
	assert.Contains(t, sh.fails(t, exitFailed, "export", t.TempDir()), "not a plain file")

	setRecord(t, server, "a", "\xd1\x7f of a later release")
	assert.Contains(t, sh.fails(t, exitFailed, "export", path), "a newer delayd")
	kept, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "the last backup", string(kept))
	files, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, files, 1)
}

func setRecord(t *testing.T, server *miniredis.Miniredis, id, record string) {
	t.Helper()
	for _, key := range server.Keys() {
		if strings.HasSuffix(key, ":records") && server.HGet(key, id) != "" {
			server.HSet(key, id, record)
		}
	}
}

func TestADamagedMessageIsNamedByBothCommands(t *testing.T) {
	t.Parallel()
	sh, server := withBacklog(t)
	setRecord(t, server, "a", "junk")
	file, stderr := sh.run(t, exitFailed, "export")
	assert.Regexp(t, `(?s)message "a" is damaged.*the export is whole`, stderr)

	stdout, stderr := sh.reading(file).run(t, exitDone, "import", "--namespace=new")
	assert.Equal(t, "left out message \"a\": it is damaged\n", stderr)
	assert.Contains(t, stdout, "1 imported into new (2 shards), 0 already there, 1 left out.")
}

func TestWrongUsageOfExportAndImport(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"export", "import"} {
		assert.Contains(t, shell{}.fails(t, exitUsage, name), "give --redis")
		assert.Contains(t, shell{}.fails(t, exitUsage, name, ""), "FILE is empty")
		assert.NotContains(t, shell{}.fails(t, exitUsage, name, "redis://:hunter2@h"), "hunter2")
	}
}
