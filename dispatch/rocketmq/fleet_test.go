package rocketmq_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/internal/testing/sendtest"
	"github.com/delayd/delayd/message"
)

// The brokers of most fleets.
const hz, sh = "hz@a", "sh@b"

// fleet is a cluster of in-memory brokers, each with two queues of the topic.
type fleet struct {
	*testing.T
	nameServer *fakeNameServer
	brokers    map[string]*broker
	listed     map[string]placement
	memory     *memory
	log        logBuffer

	mu     sync.Mutex
	faults map[string]devbroker.Fault
}

func startFleet(t *testing.T, brokers ...string) *fleet {
	f := &fleet{
		T: t, nameServer: startNameServer(t, map[string][]placement{}, ""), memory: &memory{layouts: map[string][]byte{}},
		brokers: map[string]*broker{}, listed: map[string]placement{}, faults: map[string]devbroker.Fault{},
	}
	for _, name := range brokers {
		f.brokers[name] = startBroker(t, devbroker.Options{OnSend: func(_ context.Context, batch []devbroker.Message) devbroker.Fault {
			f.mu.Lock()
			defer f.mu.Unlock()
			return f.faults[name+" "+batch[0].Topic]
		}})
		f.list(name, 2)
	}
	return f
}

// list puts a broker in the route, or with no queues takes it out.
func (f *fleet) list(name string, queues int) {
	if f.listed[name] = (placement{broker: name, addr: f.brokers[name].addr, queues: queues}); queues == 0 {
		delete(f.listed, name)
	}
	f.nameServer.setRoute(topic, slices.Collect(maps.Values(f.listed)))
}

// kill also takes the broker out of the route, as a name server does.
func (f *fleet) kill(name string) {
	f.brokers[name].stop()
	f.list(name, 0)
}

func (f *fleet) revive(name, addr string) {
	f.brokers[name] = serve(f, f.brokers[name].Broker, addr)
	f.list(name, 2)
}

// fail makes a broker fail the sends of the usual topic.
func (f *fleet) fail(name string, fault devbroker.Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.faults[name+" "+topic] = fault
}

func (f *fleet) cluster(name, room string) *rocketmq.Cluster {
	return newCluster(f, rocketmq.ClusterOptions{
		Name: name, Room: room, NameServers: []string{f.nameServer.addr}, Timeout: never,
		Logger: slog.New(slog.NewTextHandler(&f.log, nil)),
	})
}

// node returns a new node's destination, which shares only the memory with earlier ones.
func (f *fleet) node(options rocketmq.Options) (*rocketmq.Destination, *rocketmq.Cluster) {
	cluster := f.cluster("", "")
	options.Memory = f.memory
	return newDestination(f, options, cluster), cluster
}

// keyQueues sends some keys, and says which queue each reached, or "waits".
func (f *fleet) keyQueues(d *rocketmq.Destination) []string {
	batch := make([]message.Delivery, 16)
	for i := range batch {
		batch[i] = sendtest.Batch(topic, fmt.Sprint("order-", i))[0]
	}
	keyQueues := make([]string, len(batch))
	for i, outcome := range sendtest.Send(f, d, batch) {
		keyQueues[i] = "waits"
		for name, b := range f.brokers {
			for _, m := range b.Messages(topic) {
				if outcome.Verdict == accepted && m.Properties["UNIQ_KEY"] == batch[i].DeliveryID {
					keyQueues[i] = fmt.Sprint(name, ":", m.Queue)
				}
			}
		}
	}
	return keyQueues
}

// waitingFor is keyQueues, with the keys of one broker waiting.
func waitingFor(broker string, keyQueues []string) []string {
	keyQueues = slices.Clone(keyQueues)
	for i, keyQueue := range keyQueues {
		if strings.HasPrefix(keyQueue, broker) {
			keyQueues[i] = "waits"
		}
	}
	return keyQueues
}

// from sends a message with no key from a room.
func (f *fleet) from(d *rocketmq.Destination, room string) message.Outcome {
	batch := sendtest.Unkeyed(topic, 1)
	batch[0].Room = room
	return sendtest.Send(f, d, batch)[0]
}

// reaches is the broker that accepts a message with no key from a room.
func (f *fleet) reaches(d *rocketmq.Destination, room string) string {
	outcome := f.from(d, room)
	assert.Equal(f, accepted, outcome.Verdict, outcome.Err)
	return outcome.Endpoint
}

func (f *fleet) eventually(condition func() bool) {
	f.Helper()
	require.Eventually(f, condition, sendtest.Patience, 20*time.Millisecond)
}

// memory is a [rocketmq.Memory] whose clock stands still until it is moved.
type memory struct {
	mu               sync.Mutex
	layouts          map[string][]byte
	elapsed          time.Duration
	loadErr, saveErr error
}

func (m *memory) change(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

func (m *memory) pass(d time.Duration) { m.change(func() { m.elapsed += d }) }

func (m *memory) LoadLayout(_ context.Context, name string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.layouts[name], m.loadErr
}

func (m *memory) SaveLayout(_ context.Context, name string, layout []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.saveErr == nil {
		m.layouts[name] = layout
	}
	return m.saveErr
}

func (m *memory) Now() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return time.UnixMilli(1_800_000_000_000).Add(m.elapsed)
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBuffer) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
