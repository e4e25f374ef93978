// Package everyfield_test sends a message that has every field in by each way, and reads it back by
// each way out. It needs no server but its own, so it runs with the unit tests. The relay and the
// destinations have such tests beside their code.
package everyfield_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/internal/cli"
	"github.com/delayd/delayd/internal/httpapi"
	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/messagetest"
	"github.com/delayd/delayd/internal/testing/redistest"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler"
	"github.com/delayd/delayd/scheduler/cron"
	"github.com/delayd/delayd/store"
)

// node is an API and an embedded store on one Redis.
type node struct {
	*testing.T
	url       string
	client    *client.Client
	store     *store.Store
	delivered chan message.Message
}

func start(t *testing.T) *node {
	n, redis := &node{T: t, delivered: make(chan message.Message, 1)}, redistest.Memory(t)
	inner, err := whole.Open(t.Context(), redis, redisstore.Options{Shards: 1})
	require.NoError(t, err)
	server := httptest.NewServer(httpapi.New(httpapi.Options{Intake: intake.New(inner, intake.Options{}), Store: inner}))
	t.Cleanup(server.Close)
	n.url = server.URL
	n.client, err = client.New(server.URL)
	require.NoError(t, err)
	n.store, err = store.Open(t.Context(), redis, store.Options{})
	require.NoError(t, err)
	return n
}

// run runs a background job until the test ends.
func (n *node) run(job func(context.Context) error) {
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(n, job(n.Context())) })
	n.Cleanup(running.Wait)
}

func (*node) Capacity(string) int { return math.MaxInt }

func (n *node) Send(_ context.Context, batch []message.Delivery, report message.Report) {
	for i := range batch {
		n.delivered <- batch[i].Message
		report(message.Outcome{Verdict: message.Accepted}, i)
	}
}

// command runs the command line against the node, and returns what it printed.
func (n *node) command(stdin string, args ...string) string {
	var stdout, stderr strings.Builder
	status := cli.Run(n.Context(), cli.Process{
		Args: append([]string{"delayd"}, args...), Environ: []string{"DELAYD_SERVER=" + n.url},
		Stdin: strings.NewReader(stdin), Stdout: &stdout, Stderr: &stderr,
	})
	require.Zero(n, status, "delayd %q: %s", args, &stderr)
	return stdout.String()
}

func (n *node) asJSON(m message.Message) (fields map[string]any) {
	require.NoError(n, json.Unmarshal(wire.AppendMessage(nil, &m), &fields))
	return fields
}

// checkShown fails unless a command's table has a row for each field of m.
func (n *node) checkShown(m message.Message, args ...string) {
	table, row := n.command("", args...), strings.NewReplacer("_", " ", "properties", "property", "delay", "due")
	for name := range n.asJSON(m) {
		assert.Regexp(n, "(?m)^"+row.Replace(name)+" ", table, "delayd %q doesn't show %s", args, name)
	}
}

// flags spells each field of m, but for its topic and body, as the flag that its JSON name suggests.
func (n *node) flags(m message.Message) (flags []string) {
	for name, value := range n.asJSON(m) {
		switch name {
		case "topic", "body":
		case "keys":
			for _, key := range m.Keys {
				flags = append(flags, "--key="+key)
			}
		case "properties":
			for name, value := range m.Properties {
				flags = append(flags, "--property="+name+"="+value)
			}
		default:
			flags = append(flags, fmt.Sprintf("--%s=%v", strings.ReplaceAll(name, "_", "-"), value))
		}
	}
	return flags
}

// withoutProducersChoices clears the fields that only a RocketMQ client chooses, which have no flags.
func withoutProducersChoices(m message.Message) message.Message {
	m.SourceID, m.Queue = "", message.Queue{}
	return m
}

func errOf[T any](_ T, err error) error { return err }

func errOf3[T, U any](_ T, _ U, err error) error { return err }

func TestEveryFieldOfAMessageSurvivesEveryWayInAndOut(t *testing.T) {
	for way, submit := range map[string]func(*node, message.Message){
		"POST": func(n *node, m message.Message) { require.NoError(n, errOf(n.client.Submit(n.Context(), m))) },
		"batch": func(n *node, m message.Message) {
			require.NoError(n, n.client.SubmitBatch(n.Context(), []message.Message{m})[0].Err)
		},
		"PUT": func(n *node, m message.Message) { require.NoError(n, errOf3(n.client.Replace(n.Context(), m))) },

		"embedded submit":  func(n *node, m message.Message) { require.NoError(n, n.store.Submit(n.Context(), m)[0].Err) },
		"embedded replace": func(n *node, m message.Message) { require.NoError(n, errOf3(n.store.Replace(n.Context(), m))) },

		"send with flags": func(n *node, m message.Message) {
			n.command("", append([]string{"send", m.Topic, string(m.Body)}, n.flags(m)...)...)
		},
		"send a file": func(n *node, m message.Message) { n.command(string(wire.AppendMessage(nil, &m)), "send", "--file=-") },
		"send a file with flags as its defaults": func(n *node, m message.Message) {
			line := fmt.Sprintf(`{"id":%q,"body":%q}`, m.ID, m.Body)
			m.ID = ""
			n.command(line, append([]string{"send", m.Topic, "--file=-"}, n.flags(m)...)...)
		},
	} {
		t.Run(way, func(t *testing.T) {
			n, m := start(t), messagetest.Full()
			if strings.Contains(way, "flags") {
				m = withoutProducersChoices(m)
			}
			submit(n, m)
			n.checkWaysOut(m)
		})
	}
}

func TestEveryFieldOfAScheduleReachesItsTickAndItsRun(t *testing.T) {
	for way, put := range map[string]func(*node, message.Schedule){
		"PUT": func(n *node, s message.Schedule) { require.NoError(n, errOf3(n.client.PutSchedule(n.Context(), s))) },
		"embedded": func(n *node, s message.Schedule) {
			require.NoError(n, errOf3(cron.New(n.store, cron.Options{}).Put(n.Context(), s)))
		},
		"schedule put": func(n *node, s message.Schedule) {
			m := s.Message
			args := []string{"schedule", "put", s.Name, "--cron", s.Cron, "--max-runs=1", "--topic", m.Topic, "--body", string(m.Body)}
			n.command("", append(args, n.flags(m)...)...)
		},
	} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			n, m := start(t), messagetest.FullTick()
			if way == "schedule put" {
				m = withoutProducersChoices(m)
			}
			put(n, message.Schedule{Name: "s", Cron: "@every 1s", MaxRuns: 1, Message: m})

			run, err := n.client.RunSchedule(t.Context(), "s")
			require.NoError(t, err)
			messagetest.Same(t, run.Message, m, "ID", "Due")
			require.NoError(t, errOf(n.client.Cancel(t.Context(), run.Ref(), message.CancelOptions{})))

			n.run(cron.New(n.store, cron.Options{}).Run)
			var status message.ScheduleStatus
			require.Eventually(t, func() bool {
				status, err = n.client.GetSchedule(t.Context(), "s")
				return err == nil && status.LastRunID != ""
			}, time.Minute, 10*time.Millisecond)
			messagetest.Same(t, status.Message, m)
			n.checkShown(m, "schedule", "get", "s")
			m.ID = status.LastRunID
			n.checkWaysOut(m)
		})
	}
}

// checkWaysOut reads the one stored message, and then has it delivered.
func (n *node) checkWaysOut(want message.Message) {
	same := func(way string, got message.Message) {
		n.Run(way, func(t *testing.T) { messagetest.Same(t, got, want, "Due") }) // The delay has become an instant.
	}
	for name, reader := range map[string]interface {
		Get(context.Context, message.Ref) (message.Status, error)
		List(context.Context, message.Query) (message.Page, error)
	}{"client": n.client, "embedded": n.store} {
		status, err := reader.Get(n.Context(), message.ByID(want.ID))
		require.NoError(n, err)
		same(name+" get", status.Message)
		if delay, isDelay := want.Due.Delay(); isDelay {
			assert.WithinDuration(n, status.CreatedAt.Add(delay), status.DueAt, time.Millisecond)
		}
		page, err := reader.List(n.Context(), message.Query{})
		require.NoError(n, err)
		require.Len(n, page.Messages, 1)
		same(name+" list", page.Messages[0].Message)
	}
	printed, err := wire.DecodeResult([]byte(n.command("", "get", want.ID, "--json")))
	require.NoError(n, err)
	same("delayd get", printed.Message)
	n.checkShown(want, "get", want.ID)

	require.NoError(n, errOf(n.client.Reschedule(n.Context(), printed.Ref(), message.After(0))))
	deliverer, err := scheduler.New(n.store, n, scheduler.Options{})
	require.NoError(n, err)
	n.run(deliverer.Run)
	select {
	case got := <-n.delivered:
		same("delivery", got)
	case <-time.After(time.Minute):
		n.Fatal("nothing was delivered")
	}
}
