package servers

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

// Cluster is a running name server, and the brokers that have been added to it.
// A topic exists only once [Cluster.CreateTopic] has made it.
type Cluster struct {
	NameServer string // host:port
	Brokers    []*Broker

	// dialer and javaOptions are zero unless the cluster is secured.
	dialer      remoting.Dialer
	javaOptions []string

	sandbox *sandbox
	version Version
	jars    string
	process *Process
}

// RocketMQ returns the version's shared cluster, which it starts on first use.
// It has one broker, broker-a. Each test should name its own topics and groups,
// and leave the servers running: they end with the sandbox.
func RocketMQ(tb testing.TB, version Version) *Cluster {
	tb.Helper()
	start, known := sandboxOf(tb).rocketMQ[version]
	if !known {
		tb.Fatalf("RocketMQ %s is not one of the versions that are fetched: use one of %s", version, versions())
	}
	cluster, err := start()
	if err != nil {
		tb.Fatalf("start RocketMQ %s: %v", version, err)
	}
	return cluster
}

func (s *sandbox) startSharedCluster(version Version) (*Cluster, error) {
	cluster, err := s.startCluster(version, plainText)
	if err != nil {
		return nil, err
	}
	return cluster, cluster.newBroker("broker-a").start()
}

// NewCluster starts a cluster for one test alone, which may harm it. It has no brokers yet.
func NewCluster(tb testing.TB, version Version) *Cluster {
	tb.Helper()
	return newCluster(tb, version, plainText)
}

// NewBriefCluster is [NewCluster] for a test that sends little. Its servers start faster, and run slower.
func NewBriefCluster(tb testing.TB, version Version) *Cluster {
	tb.Helper()
	return newCluster(tb, version, plainText, quickCompiler)
}

// quickCompiler is for a JVM that runs too briefly to repay the optimising compiler.
const quickCompiler = "-XX:TieredStopAtLevel=1"

// plainText saves the seconds that a server would spend on making a certificate.
const plainText = "-Dtls.server.mode=disabled"

func newCluster(tb testing.TB, version Version, javaOptions ...string) *Cluster {
	tb.Helper()
	cluster, err := sandboxOf(tb).startCluster(version, javaOptions...)
	if err != nil {
		tb.Fatalf("start RocketMQ %s: %v", version, err)
	}
	tb.Cleanup(cluster.process.Kill)
	return cluster
}

func (s *sandbox) startCluster(version Version, javaOptions ...string) (*Cluster, error) {
	jars, err := version.Jars().dir()
	if err != nil {
		return nil, err
	}
	port := s.ports(1)
	cluster := &Cluster{NameServer: loopback(port), sandbox: s, version: version, jars: jars, javaOptions: javaOptions}
	nameServer := javaServer{"namesrv", "NamesrvStartup", "128m", fmt.Sprintf("bindAddress=127.0.0.1\nlistenPort=%d", port)}
	cluster.process, err = nameServer.start(jars, filepath.Join(s.memoryDir(), fmt.Sprint("namesrv-", port)), javaOptions...)
	return cluster, err
}

// A javaServer is one of RocketMQ's two servers.
type javaServer struct{ name, class, heap, settings string }

// start runs the server with all its files under home.
func (r javaServer) start(jars, home string, javaOptions ...string) (*Process, error) {
	conf := filepath.Join(home, "conf")
	if err := os.MkdirAll(conf, 0o750); err != nil {
		return nil, err
	}
	// 4.x insists on a logging configuration at this path, and 5.x is pointed to it.
	logging, settings := filepath.Join(conf, "logback_"+r.name+".xml"), filepath.Join(conf, "settings.properties")
	for path, text := range map[string]string{logging: "<configuration/>", settings: r.settings} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			return nil, err
		}
	}
	return tool{"java", "openjdk-17-jre-headless"}.start(home, "boot success", slices.Concat(javaOptions, []string{
		"-Xmx" + r.heap, "-XX:+UseSerialGC", "-XX:-UsePerfData",
		"--add-opens=java.base/java.nio=ALL-UNNAMED",
		"--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
		"--add-opens=java.base/jdk.internal.ref=ALL-UNNAMED",
		"-Duser.home=" + home, "-Drocketmq.home.dir=" + home, "-Djava.io.tmpdir=" + home,
		"-Drmq.logback.configurationFile=" + logging,
		"-cp", filepath.Join(jars, "*"), "org.apache.rocketmq." + r.name + "." + r.class, "-c", settings,
	})...)
}

// CreateTopic gives a topic this many queues on every broker, and waits until the route says so.
// The Go client's admin won't do: it takes a refusal for success.
func (c *Cluster) CreateTopic(tb testing.TB, name string, queues int) {
	tb.Helper()
	const readAndWrite = "6"
	for _, broker := range c.Brokers {
		broker.Call(tb, &protocol.Frame{Code: protocol.RequestCreateTopic, Fields: protocol.Fields{
			"topic": name, "readQueueNums": strconv.Itoa(queues), "writeQueueNums": strconv.Itoa(queues),
			"perm": readAndWrite, "defaultTopic": protocol.TemplateTopic, "topicFilterType": "SINGLE_TAG", "order": "false",
		}})
	}
	c.AwaitRoute(tb, name, queues)
}

// AwaitRoute returns once the name server has the topic on every broker, with so many queues.
func (c *Cluster) AwaitRoute(tb testing.TB, name string, queues int) {
	tb.Helper()
	nameServer, err := c.dialer.NewNameServers([]string{c.NameServer})
	if err != nil {
		tb.Fatal(err)
	}
	defer nameServer.Close()
	ctx, cancel := context.WithTimeout(tb.Context(), readyTimeout)
	defer cancel()
	for _, broker := range c.Brokers {
		for ; ; time.Sleep(pollInterval) {
			route, err := nameServer.Route(ctx, name)
			if slices.ContainsFunc(route, func(b protocol.Broker) bool {
				return (b.Master == broker.Addr() || b.Slaves[1] == broker.Addr()) && b.WriteQueues == queues
			}) {
				break
			}
			if ctx.Err() != nil {
				tb.Fatalf("topic %s has no route to %s after %s: %v", name, broker.Name, readyTimeout, err)
			}
		}
	}
}
