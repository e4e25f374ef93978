package servers

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// Broker is one broker of a [Cluster]. What it has stored outlives its process.
type Broker struct {
	*Process
	Name string

	cluster  *Cluster
	port     int
	home     string
	settings []string
}

// brokerSettings shrink files and thread pools that are sized for a large
// machine. The limits on messages keep their defaults.
const brokerSettings = `
brokerName=%s
bindAddress=127.0.0.1
brokerIP1=127.0.0.1
brokerIP2=127.0.0.1
listenPort=%d
namesrvAddr=%s
autoCreateTopicEnable=false

# By default a send that has waited 200 ms is answered "busy", as many would be on a loaded machine.
waitTimeMillsInSendQueue=10000

# By default a broker looks for unfinished transactions only every 30 s or 60 s.
transactionCheckInterval=1000

mappedFileSizeCommitLog=67108864
mappedFileSizeConsumeQueue=200000
mappedFileSizeTimerLog=4194304
maxHashSlotNum=10000
maxIndexNum=400000
adminBrokerThreadPoolNums=4
clientManageThreadPoolNums=4
consumerManageThreadPoolNums=4
pullMessageThreadPoolNums=4
`

// AddBroker starts a broker with settings of the form key=value. It ends with the test.
func (c *Cluster) AddBroker(tb testing.TB, name string, settings ...string) *Broker {
	tb.Helper()
	b := c.newBroker(name, settings...)
	b.Start(tb)
	tb.Cleanup(func() {
		b.Kill()
		_ = os.RemoveAll(b.home) // only to free memory sooner
	})
	return b
}

func (c *Cluster) newBroker(name string, settings ...string) *Broker {
	b := &Broker{Name: name, cluster: c, settings: settings}
	b.ChangePort()
	b.home = filepath.Join(c.sandbox.memoryDir(), fmt.Sprint("broker-", b.port))
	c.Brokers = append(c.Brokers, b)
	return b
}

// ChangePort takes effect at the next start. A broker also listens two ports below its own, and one above.
func (b *Broker) ChangePort() { b.port = b.cluster.sandbox.ports(4) + 2 }

// Addr is the broker's host:port.
func (b *Broker) Addr() string { return loopback(b.port) }

// AddSlave starts a slave of a master, with the broker id 1. It learns of its master
// from the name server, after 10 s: given haMasterAddress, a 5.3.3 slave never connects.
func (b *Broker) AddSlave(tb testing.TB, settings ...string) *Broker {
	tb.Helper()
	return b.cluster.AddBroker(tb, b.Name, append(settings, "brokerId=1", "brokerRole=SLAVE")...)
}

// AddDLedgerGroup starts three brokers of one name, which elect a leader and commit by majority.
// It returns them once the leader takes messages. The cluster's topics are created on the leader alone.
func (c *Cluster) AddDLedgerGroup(tb testing.TB, name string) (leader *Broker, followers []*Broker) {
	tb.Helper()
	const size = 3
	others, firstPort := len(c.Brokers), c.sandbox.ports(size)
	var peers []string
	for i := range size {
		peers = append(peers, fmt.Sprintf("n%d-%s", i, loopback(firstPort+i)))
	}
	for i := range size {
		followers = append(followers, c.AddBroker(tb, name, "enableDLegerCommitLog=true", "dLegerGroup="+name,
			"dLegerPeers="+strings.Join(peers, ";"), fmt.Sprint("dLegerSelfId=n", i), "timerWheelEnable=false"))
	}
	nameServer := c.dialer.NewClient(c.NameServer)
	defer nameServer.Close()
	var at int
	WaitFor(tb, "a leader of "+name, func() bool {
		masters, _ := nameServer.Masters(tb.Context())
		at = slices.IndexFunc(followers, func(b *Broker) bool { return b.Addr() == masters[name] })
		return at >= 0
	})
	leader = followers[at]
	c.Brokers = append(c.Brokers[:others], leader)
	return leader, slices.Delete(followers, at, at+1)
}

// Start starts the broker again, after [Process.Kill].
func (b *Broker) Start(tb testing.TB) {
	tb.Helper()
	if err := b.start(); err != nil {
		tb.Fatalf("start %s: %v", b.Name, err)
	}
}

func (b *Broker) start() error {
	settings := fmt.Sprintf(brokerSettings, b.Name, b.port, b.cluster.NameServer) + strings.Join(b.settings, "\n")
	process, err := javaServer{"broker", "BrokerStartup", "1g", settings}.start(b.cluster.jars, b.home, b.cluster.javaOptions...)
	if err == nil {
		b.Process = process
	}
	return err
}

// Set changes a setting of the running broker, given as key=value.
func (b *Broker) Set(tb testing.TB, setting string) {
	tb.Helper()
	const updateConfig = 25
	b.Call(tb, &protocol.Frame{Code: updateConfig, Body: []byte(setting)})
}

// Call makes a request that must succeed.
func (b *Broker) Call(tb testing.TB, request *protocol.Frame) *protocol.Frame {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), readyTimeout)
	defer cancel()
	client := b.cluster.dialer.NewClient(b.Addr())
	defer client.Close()
	response, err := client.Call(ctx, request)
	if err != nil {
		tb.Fatalf("request %d to %s: %v", request.Code, b.Name, err)
	}
	if response.Code != protocol.CodeSuccess {
		tb.Fatalf("request %d to %s: code %d: %s", request.Code, b.Name, response.Code, response.Remark)
	}
	return response
}
