package main

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/rlog"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/internal/testing/devtest"
	"github.com/delayd/delayd/message"
)

// patience is how long a test waits for what should happen at once.
const patience = time.Minute

// dev is the `delayd dev` that the tests share.
var dev devtest.Addresses

func TestMain(m *testing.M) {
	rlog.SetLogLevel("fatal")
	os.Exit(devtest.Main(m, &dev))
}

// world is a shop with a database and a topic of its own. Its outbox moves only when it is flushed.
type world struct {
	t      *testing.T
	path   string
	delayd *client.Client
	shop   *shop
	outbox *outbox
	// consume starts the consumer, once.
	consume func()
	log     logLines
}

// logLines hands the consumer's log to the test.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func newWorld(t *testing.T) *world {
	t.Helper()
	delayd, err := client.New(dev.URL)
	require.NoError(t, err)
	w := &world{
		t: t, path: filepath.Join(t.TempDir(), "shop.db"), delayd: delayd, log: make(logLines, 100),
		outbox: &outbox{topic: "unpaid-" + message.NewID()},
	}
	w.open()
	w.consume = sync.OnceFunc(func() {
		c, err := startConsumer(w.shop, dev.NameServer, w.outbox.topic, slog.New(slog.NewJSONHandler(w.log, nil)))
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, c.Shutdown()) })
	})
	return w
}

func (w *world) open() {
	db, err := openDatabase(context.Background(), w.path)
	require.NoError(w.t, err)
	w.t.Cleanup(func() { require.NoError(w.t, db.Close()) })
	w.shop = &shop{db: db, payWithin: 30 * time.Minute}
	w.outbox = &outbox{db: db, delayd: w.delayd, topic: w.outbox.topic}
}

// restart keeps nothing but the database's file.
func (w *world) restart() {
	require.NoError(w.t, w.shop.db.Close())
	w.open()
}

func (w *world) place() string {
	order, err := w.shop.place(w.t.Context())
	require.NoError(w.t, err)
	return order
}

func (w *world) flush() {
	require.NoError(w.t, w.outbox.flush(w.t.Context()))
	require.Zero(w.t, w.count(`SELECT count(*) FROM outbox`))
}

func (w *world) state(order string) string {
	state, err := w.shop.state(w.t.Context(), order)
	require.NoError(w.t, err)
	return state
}

func (w *world) count(query string) (n int) {
	require.NoError(w.t, w.shop.db.QueryRowContext(w.t.Context(), query).Scan(&n))
	return n
}

func (w *world) timer(order string) message.Status {
	status, err := w.delayd.Get(w.t.Context(), message.ByID("close-"+order))
	require.NoError(w.t, err)
	return status
}

// waiting counts the shop's messages in delayd.
func (w *world) waiting() int {
	stats, err := w.delayd.Stats(w.t.Context())
	require.NoError(w.t, err)
	return stats.Topics[w.outbox.topic].Scheduled
}

// timeIsUp makes the order's timeout due now, so that the test needn't wait half an hour.
func (w *world) timeIsUp(order string) {
	_, err := w.delayd.Reschedule(w.t.Context(), message.ByID("close-"+order), message.After(0))
	require.NoError(w.t, err)
}

func (w *world) deliverAgain(order string) {
	_, err := w.delayd.Submit(w.t.Context(), message.Message{Topic: w.outbox.topic, Body: []byte(order), Due: message.After(0)})
	require.NoError(w.t, err)
}

// consumed waits until the consumer has handled the order, and reports whether it closed it.
func (w *world) consumed(order string) bool {
	w.consume()
	var entry struct {
		Order, Error string
		Closed       bool
	}
	select {
	case line := <-w.log:
		require.NoError(w.t, json.Unmarshal([]byte(line), &entry))
	case <-time.After(patience):
	}
	require.Equal(w.t, order, entry.Order)
	require.Empty(w.t, entry.Error)
	return entry.Closed
}
