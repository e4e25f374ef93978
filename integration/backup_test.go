//go:build integration

package integration_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/redisstore/export"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
)

// filled returns a new namespace that holds the messages.
func filled(t *testing.T, client redis.UniversalClient, shards int, messages []message.Message) redisstore.View {
	t.Helper()
	st, err := whole.Open(t.Context(), client, redisstore.Options{Shards: shards})
	require.NoError(t, err)
	for batch := range slices.Chunk(messages, message.MaxBatchMessages) {
		for _, result := range st.Submit(t.Context(), batch...) {
			require.NoError(t, result.Err)
		}
	}
	return st
}

// pipeThrough runs delayd on some input. Its error holds what it printed.
func pipeThrough(t *testing.T, input string, args ...string) (string, error) {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), servers.Delayd(t), args...)
	command.Stdin, command.Stderr = strings.NewReader(input), &stderr
	stdout, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, &stderr)
	}
	return string(stdout), err
}

func mustPipe(t *testing.T, input string, args ...string) string {
	t.Helper()
	stdout, err := pipeThrough(t, input, args...)
	require.NoError(t, err)
	return stdout
}

func inAnHour(_ int, m *message.Message) { m.Due = message.After(time.Hour) }

func TestAnImportThatIsKilledWhileANodeDeliversGoesOnInOrderAndRepeatsNothing(t *testing.T) {
	const count, keys = 4000, 40
	url, at := servers.Redis(t).URL, time.Now().Add(-time.Minute)
	want := map[int][]int{}
	filled(t, connect(t, url), 16, numbered("orders", count, func(i int, m *message.Message) {
		m.OrderKey, m.Due, want[i%keys] = fmt.Sprint("key-", i%keys), message.At(at), append(want[i%keys], i)
	}))
	file := mustPipe(t, "", "export", "--redis", url)

	var mu sync.Mutex
	got := map[int][]int{}
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		i, _ := strconv.Atoi(request.Header.Get("Delayd-Id"))
		got[i%keys] = append(got[i%keys], i)
	}))
	t.Cleanup(webhook.Close)
	n := startNode(t, "--redis", url, "--namespace", "new", "--shards", "4", "--receipts", "1s", "--webhook", webhook.URL)
	importArgs := []string{"import", "--redis", url, "--namespace", "new"}

	first := exec.CommandContext(t.Context(), servers.Delayd(t), importArgs...)
	stdin, err := first.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, first.Start())
	_, err = io.WriteString(stdin, file[:len(file)*3/4])
	require.NoError(t, err)
	waitFor(t, "a delivery", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(got) > 0
	})
	require.NoError(t, first.Process.Kill())
	require.Error(t, first.Wait())

	assert.Regexp(t, `\n[1-9]\d* imported into new \(4 shards\), [1-9]\d* already there`, mustPipe(t, file, importArgs...))
	waitFor(t, "the messages and their receipts to go", func() bool {
		return strings.Count(mustPipe(t, "", "export", "--redis", url, "--namespace", "new"), "\n") == 2
	})
	assert.Contains(t, mustPipe(t, file, importArgs...), "\n0 imported")
	n.drained()
	mu.Lock()
	defer mu.Unlock()
	assert.Equal(t, want, got)
}

// afterPage acts after each page of records that an export reads.
type afterPage func()

func (afterPage) DialHook(next redis.DialHook) redis.DialHook { return next }

func (afterPage) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (act afterPage) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		if err == nil && slices.Contains(cmd.Args(), "records") {
			act()
		}
		return err
	}
}

func exportedIDs(t *testing.T, client redis.UniversalClient) (map[string]int, error) {
	t.Helper()
	st, err := redisstore.OpenExisting(t.Context(), client, redisstore.Options{})
	require.NoError(t, err)
	ids := map[string]int{}
	return ids, st.Export(t.Context(), func(entry export.Entry) error {
		if m, ok := entry.(*export.Message); ok && m.State == message.Scheduled {
			ids[m.ID]++
		}
		return nil
	})
}

func TestAnExportHasEachMessageThatWaitsOnceWhileTheRestChange(t *testing.T) {
	ctx, url := t.Context(), servers.Redis(t).URL
	staying := numbered("orders", 2000, func(i int, m *message.Message) { m.OrderKey = []string{"", "a", "b"}[i%3] })
	st := filled(t, connect(t, url), 1, staying)
	lease, err := st.NewNode().Acquire(ctx, 0, time.Hour)
	require.NoError(t, err)

	pages, client := 0, connect(t, url)
	client.AddHook(afterPage(func() {
		// Members move among the sets and the claims, and at first the hash grows, so that Redis rehashes it.
		batch, _, err := lease.Claim(ctx, redisstore.ClaimRequest{Topic: "orders", MaxMessages: 200, MaxBytes: 1 << 20})
		require.NoError(t, err)
		for i := range len(batch.Messages) / 2 {
			_, err := batch.Settle(ctx, redisstore.Settlement{Index: i, Action: redisstore.Retry})
			require.NoError(t, err)
		}
		if pages++; pages <= 5 {
			st.Submit(ctx, numbered("other", 1000, func(_ int, m *message.Message) { m.ID = "" })...)
		}
	}))
	ids, err := exportedIDs(t, client)
	require.NoError(t, err)
	require.Greater(t, pages, 5)
	for _, m := range staying {
		require.Equal(t, 1, ids[m.ID], m.ID)
	}
}

func TestAnExportFailsIfRedisRestartsUnderItsCursor(t *testing.T) {
	server := servers.Redis(t)
	client := connect(t, server.URL)
	filled(t, client, 1, numbered("orders", 2000, inAnHour))
	require.NoError(t, server.Admin.Save(t.Context()).Err())
	client.AddHook(afterPage(sync.OnceFunc(func() {
		server.Kill()
		server.Start(t)
	})))
	ids, err := exportedIDs(t, client)
	assert.ErrorContains(t, err, "restarted", "it passed for whole with %d messages", len(ids))
}

func TestAFullRedisIsExportedAndRefusesAnImportUntilItHasRoom(t *testing.T) {
	ctx, server := t.Context(), servers.Redis(t)
	filled(t, connect(t, server.URL), 4, numbered("orders", 1000, inAnHour))
	_, err := whole.Open(ctx, server.Admin, redisstore.Options{Namespace: "new"})
	require.NoError(t, err)
	require.NoError(t, server.Admin.ConfigSet(ctx, "maxmemory", "1").Err())

	file := mustPipe(t, "", "export", "--redis", server.URL)
	_, err = pipeThrough(t, file, "import", "--redis", server.URL, "--namespace", "new")
	require.ErrorContains(t, err, "redis is full")

	require.NoError(t, server.Admin.ConfigSet(ctx, "maxmemory", "0").Err())
	assert.Contains(t, mustPipe(t, file, "import", "--redis", server.URL, "--namespace", "new"), "\n1000 imported")
}

func TestANamespaceMovesThroughAClusterAndSentinel(t *testing.T) {
	urls := []string{servers.Redis(t).URL, servers.RedisSetup{}.StartCluster(t, 0).URL, servers.RedisSetup{}.StartSentinel(t, 1).URL}
	st := filled(t, connect(t, urls[0]), 16, numbered("orders", 1000, inAnHour))
	for i := range 20 { // They spread over a Cluster's masters.
		require.NoError(t, st.SaveLayout(t.Context(), fmt.Sprint("main/topic-", i), []byte("[]")))
	}
	_, err := st.Pause(t.Context(), "orders")
	require.NoError(t, err)
	_, err = st.Cancel(t.Context(), message.ByID("ahead"), message.CancelOptions{Remember: time.Hour})
	require.NoError(t, err)

	entries := func(file string) []string {
		lines := slices.Collect(strings.Lines(file))
		return lines[1 : len(lines)-1]
	}
	file := mustPipe(t, "", "export", "--redis", urls[0])
	want := entries(file)
	require.Len(t, want, 1022)
	for _, url := range urls[1:] {
		mustPipe(t, file, "import", "--redis", url)
		file = mustPipe(t, "", "export", "--redis", url)
		assert.Equal(t, want, entries(file), url)
	}
}
