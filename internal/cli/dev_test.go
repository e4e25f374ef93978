package cli

import (
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/rocketmq/gateway"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
	"github.com/delayd/delayd/message"
)

func TestTheCommandsThatDevPrintsWork(t *testing.T) {
	t.Parallel()
	node := startDev(t)
	welcome := node.stdout.String()
	assert.Contains(t, welcome, "keeps nothing")

	curl := regexp.MustCompile(`curl (\S+) -H 'Content-Type: (\S+)' -d '(.*)'`).FindStringSubmatch(welcome)
	response, err := http.Post(curl[1], curl[2], strings.NewReader(curl[3]))
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	assert.Equal(t, http.StatusCreated, response.StatusCode)

	// Only what is printed may lead these to the node.
	sh := nobody(t)
	id := sh.message(t, strings.Fields(node.stdout.await(t, `delayd (send .*)`))...).ID
	tail := sh.spawn(t, strings.Fields(node.stdout.await(t, `delayd (tail .*)`))...)
	node.start(t, "reschedule", id, "--delay", "0s").wait() // saves the 5 s, unless they have passed
	node.stdout.await(t, `(?m)^\S+  delivered `+id+` to orders, [\d.]+m?s late: hello$`)
	tail.stdout.await(t, id+`  [\d.]+m?s late  hello\n`)
}

func TestDevPrintsShortCommandsOnTheDefaultPorts(t *testing.T) {
	t.Parallel()
	text := func(env setting.Env) string {
		return welcome("delayd", config.DefaultListen, config.DefaultBrokerListen, "", config.Defaults(), env)
	}
	assert.Contains(t, text(nil), "delayd send orders hello --delay 5s\n")
	assert.Contains(t, text(setting.Env{"DELAYD_SERVER": "http://production"}), "--delay 5s --server http://127.0.0.1:7480\n")
}

func TestDevPrintsItsGatewayAndRefusesOneThatItCannotServe(t *testing.T) {
	t.Parallel()
	addr := startDev(t, "--gateway-listen=127.0.0.1:0").stdout.await(t, `Gateway +(\S+) .*name server`)
	isGateway, err := gateway.Identify(t.Context(), remoting.Dialer{}, addr)
	require.NoError(t, err)
	assert.True(t, isGateway)

	assert.Contains(t, shell{}.fails(t, exitUsage, "dev", "--gateway-listen=:0"), "keep it on 127.0.0.1")
	assert.Contains(t, shell{}.fails(t, exitUsage, "dev", "--gateway-listen=localhost:9876"), "--broker-listen 127.0.0.1:0")
}

func TestDevNamesItselfAsItWasStarted(t *testing.T) {
	assert.Equal(t, "./bin/delayd", programName("./bin/delayd"))
	assert.Equal(t, `'/my tools/delayd'`, programName("/my tools/delayd"))
	t.Chdir("../..")
	assert.Equal(t, "go run ./cmd/delayd", programName("/tmp/go-build123/b001/exe/delayd"))
}

func TestAStuckTerminalHoldsUpNoDelivery(t *testing.T) {
	t.Parallel()
	f := &feed{lines: make(chan string, 1)}
	for range 3 {
		f.add(&message.Delivery{Message: message.Message{ID: "m"}, DueAt: time.Now()})
	}
	close(f.lines)
	var screen strings.Builder
	f.print(&screen)
	assert.Regexp(t, `^.*delivered m .*\n\.\.\. and 2 more`, screen.String())
}

func TestAnUnmodifiedConsumerGetsAMessageSentThroughDev(t *testing.T) {
	t.Parallel()
	node := startDev(t)
	c, err := consumer.NewPushConsumer(
		consumer.WithNameServer([]string{node.broker}), consumer.WithGroupName("billing"), consumer.WithInstance(rand.Text()),
		consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset))
	require.NoError(t, err)
	var got output
	require.NoError(t, c.Subscribe("orders", consumer.MessageSelector{},
		func(_ context.Context, batch ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
			m := batch[0]
			_, err := io.WriteString(&got, m.GetProperty(message.PropertyID)+" "+m.GetTags()+" "+string(m.Body))
			return consumer.ConsumeSuccess, err
		}))
	require.NoError(t, c.Start())
	defer func() { assert.NoError(t, c.Shutdown()) }()

	node.ok(t, "send", "orders", "hello", "--delay", "50ms", "--id", "o1", "--tag", "paid")

	assert.Equal(t, "o1 paid hello", got.await(t, ".+"))
}

func TestServeTakesItsFileLogsItsAddressAndEndsOnASecondSignal(t *testing.T) {
	t.Parallel()
	redis := miniredis.RunT(t)
	redis.RequireAuth("hunter2")
	var posted output
	hook := serveHTTP(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(&posted, r.Body) // what is missing fails the test
		<-r.Context().Done()
	})
	file := writeFile(t, "listen: 127.0.0.1:0\nshards: 1\nroom: hz\nwebhook-timeout: 1h\nredis: redis://:hunter2@"+redis.Addr())
	serve := shell{}.with("DELAYD_CONFIG="+file, "DELAYD_PORT=tcp://10.0.0.1:7480", "DELAYD_RECIEPTS=1h").spawn(t, "serve", "--webhook", hook)
	addr := serve.stderr.await(t, `msg=listening addr=(\S+)`)

	assert.Equal(t, "hz", shell{}.message(t, "send", "orders", "stuck", "--delay", "0s", "--server", addr).Room)
	posted.await(t, "stuck")
	serve.interrupt()
	serve.stderr.await(t, "stopping")
	serve.interrupt()

	assert.Equal(t, exitFailed, serve.wait())
	assert.Empty(t, serve.stdout.String())
	assert.Contains(t, serve.stderr.String(), "name=DELAYD_RECIEPTS")
	assert.NotRegexp(t, "hunter2|DELAYD_PORT", serve.stderr.String())
}
