//go:build integration

package integration_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/consumerdelay"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/testing/servers"
)

// memberVariable makes the test binary a member of a group, so that it can be killed and weighed.
const memberVariable = "INTEGRATION_MEMBER"

type memberSpec struct {
	NameServer, Group, Topic string
	Delay, Work              time.Duration
	Buffer                   int
	Orderly                  bool
	// Plain uses rocketmq-client-go's push consumer.
	Plain bool
	// Drain, if set, has it handle so many, print how long that took and its peak memory, and end.
	Drain int64
}

// handledLine is what a member prints in each call, before it returns.
type handledLine struct {
	Queue              int
	Offset             int64
	StoredAtMs, CallMs int64
	Buffered           int
}

func runMember(encoded string) int {
	var spec memberSpec
	err := json.Unmarshal([]byte(encoded), &spec)
	if err == nil {
		err = spec.run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func (spec memberSpec) run() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	options := []consumer.Option{
		consumer.WithNameServer([]string{spec.NameServer}), consumer.WithGroupName(spec.Group),
		consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset), consumer.WithConsumerOrder(spec.Orderly),
	}
	delayed, err := consumerdelay.Config{Delay: spec.Delay, MaxMessages: spec.Buffer}.New(options...)
	var c rocketmq.PushConsumer = delayed
	if spec.Plain {
		c, err = rocketmq.NewPushConsumer(options...)
	}
	if err != nil {
		return err
	}

	handle := func(m *primitive.MessageExt) {
		line, _ := json.Marshal(handledLine{m.Queue.QueueId, m.QueueOffset, m.StoreTimestamp, time.Now().UnixMilli(), delayed.Status().Buffered})
		<-time.After(spec.Work)
		fmt.Printf("%s\n", line)
	}
	if spec.Drain > 0 {
		handle = spec.drain()
	}
	err = c.Subscribe(spec.Topic, consumer.MessageSelector{}, func(_ context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		handle(messages[0])
		return consumer.ConsumeSuccess, nil
	})
	if err != nil {
		return err
	}
	if err := c.Start(); err != nil {
		return err
	}
	<-ctx.Done()
	return c.Shutdown()
}

// drain times from the first call, so that neither consumer's start counts.
func (spec memberSpec) drain() func(*primitive.MessageExt) {
	var count atomic.Int64
	began := sync.OnceValue(time.Now)
	return func(*primitive.MessageExt) {
		if start := began(); count.Add(1) == spec.Drain {
			elapsed := time.Since(start)
			status, _ := os.ReadFile("/proc/self/status")
			_, peak, _ := strings.Cut(string(status), "VmHWM:")
			fmt.Println(elapsed.Seconds(), strings.Fields(peak)[0])
			os.Exit(0)
		}
	}
}

func (spec memberSpec) command(tb testing.TB) *exec.Cmd {
	encoded, err := json.Marshal(spec)
	require.NoError(tb, err)
	process := exec.CommandContext(tb.Context(), "/proc/self/exe")
	process.Env, process.Stderr = append(os.Environ(), memberVariable+"="+string(encoded)), tb.Output()
	return process
}

// memberProcess is a running member.
type memberProcess struct {
	handled atomic.Int64
	// end returns how the process ended, once all its lines have been passed on.
	end func(syscall.Signal) error
}

func (spec memberSpec) start(tb testing.TB, each func(handledLine)) *memberProcess {
	process, m := spec.command(tb), &memberProcess{}
	output, err := process.StdoutPipe()
	require.NoError(tb, err)
	require.NoError(tb, process.Start())
	var reading sync.WaitGroup
	reading.Go(func() {
		for lines := bufio.NewScanner(output); lines.Scan(); m.handled.Add(1) {
			var line handledLine
			if err := json.Unmarshal(lines.Bytes(), &line); err != nil {
				tb.Errorf("a member printed %q", lines.Text())
			}
			each(line)
		}
	})
	wait := sync.OnceValue(func() error {
		reading.Wait()
		return process.Wait()
	})
	m.end = func(signal syscall.Signal) error {
		_ = process.Process.Signal(signal) // It may have ended already.
		return wait()
	}
	tb.Cleanup(func() { _ = m.end(syscall.SIGKILL) })
	return m
}

// fill stores count messages of 256 bytes in each of the topic's queues.
func fill(tb testing.TB, broker *servers.Broker, topic string, count int, properties ...string) {
	tb.Helper()
	m := primitive.NewMessage(topic, make([]byte, 256))
	for i := 0; i < len(properties); i += 2 {
		m.WithProperty(properties[i], properties[i+1])
	}
	for ; count > 0; count -= 500 {
		for queue := range queueCount {
			broker.Call(tb, &protocol.Frame{Code: protocol.RequestSendBatch, Body: []byte(strings.Repeat(string(m.Marshal()), min(count, 500))), Fields: protocol.Fields{
				"a": "tests", "b": topic, "c": protocol.TemplateTopic, "d": "4", "e": fmt.Sprint(queue), "f": "0", "g": "0", "h": "0", "i": "", "m": "true",
			}})
		}
	}
}
