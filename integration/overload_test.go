//go:build integration

package integration_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/servers"
)

const (
	overloadTime  = 20 * time.Second
	overloadToken = "0123456789abcdef"
)

// overload is many callers, each of which repeats one request on a connection of its own.
type overload struct {
	name       string
	callers    int
	call, body string
	// liveRedis leaves Redis running, for a load that needs its answers.
	liveRedis bool
}

// docs/contributing/benchmarks.md has the method and the figures.
func BenchmarkOverload(b *testing.B) {
	messageOf := func(size int) string {
		return `{"topic":"bench","delay":"1h","body":"` + strings.Repeat("x", size) + `"}`
	}
	batchOf := func(count, size int) string {
		return `{"messages":[` + strings.Repeat(messageOf(size)+",", count-1) + messageOf(size) + `]}`
	}
	for _, load := range []overload{
		{name: "submits", callers: 6000, call: "POST /v1/messages", body: messageOf(256)},
		{name: "batches", callers: 500, call: "POST /v1/messages/batch", body: batchOf(1000, 256)},
		{name: "large-batches", callers: 100, call: "POST /v1/messages/batch", body: batchOf(8, 1_000_000)},
		{name: "large-reads", callers: 500, call: "GET /v1/messages/large", liveRedis: true},
	} {
		b.Run(load.name, func(b *testing.B) {
			redis := servers.Redis(b)
			node := startCommand(b, "serve", "--listen=127.0.0.1:0", "--redis", redis.URL, "--webhook=http://127.0.0.1:1", "--admin-token", overloadToken)
			node.Await(b, "listening")
			addr := regexp.MustCompile(`listening addr=(\S+)`).FindStringSubmatch(node.Printed())[1]
			require.Equal(b, http.StatusCreated, ask(b.Context(), http.DefaultClient, addr, "PUT /v1/messages/large", messageOf(4_000_000)))
			if !load.liveRedis {
				redis.Freeze(b)
			}
			load.run(b, addr)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(peakResidentMiB(b, node.cmd.Process.Pid), "peak-MiB")
		})
	}
}

// run also probes the node's health, on a new connection each time.
func (o overload) run(b *testing.B, addr string) {
	ctx, cancel := context.WithTimeout(b.Context(), overloadTime)
	defer cancel()
	var callers sync.WaitGroup
	var shed atomic.Int64
	for range o.callers {
		callers.Go(func() {
			own := &http.Client{Transport: new(http.Transport)}
			defer own.CloseIdleConnections()
			for ; ctx.Err() == nil; time.Sleep(time.Second) {
				if ask(ctx, own, addr, o.call, o.body) == http.StatusTooManyRequests {
					shed.Add(1)
				}
			}
		})
	}
	prober, missed := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}, 0
	for ; ctx.Err() == nil; time.Sleep(time.Second) {
		if ask(b.Context(), prober, addr, "GET /healthz", "") != http.StatusOK {
			missed++
		}
	}
	callers.Wait()
	b.ReportMetric(float64(shed.Load()), "shed")
	b.ReportMetric(float64(missed), "missed-probes")
}

// ask returns the answer's status, or zero if none came.
func ask(ctx context.Context, through *http.Client, addr, call, body string) int {
	method, path, _ := strings.Cut(call, " ")
	request, err := http.NewRequestWithContext(ctx, method, "http://"+addr+path, strings.NewReader(body))
	if err != nil {
		return 0
	}
	request.Header.Set("Authorization", "Bearer "+overloadToken)
	response, err := through.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}

func peakResidentMiB(b *testing.B, pid int) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(b, err)
	kiB, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(status)[1]))
	require.NoError(b, err)
	return float64(kiB) / 1024
}
