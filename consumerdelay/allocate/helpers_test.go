package allocate_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/consumerdelay/allocate"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line may give another.
	os.Exit(m.Run())
}

type queue = primitive.MessageQueue

// route lists a topic's queues on brokers that are written as "a:4,b:8".
func route(topic, brokers string) (queues []*queue) {
	for broker := range strings.SplitSeq(brokers, ",") {
		name, digits, _ := strings.Cut(broker, ":")
		count, _ := strconv.Atoi(digits)
		for id := range count {
			queues = append(queues, &queue{Topic: topic, BrokerName: name, QueueId: id})
		}
	}
	return queues
}

func labels(queues []*queue) string {
	var all []string
	for _, q := range queues {
		all = append(all, fmt.Sprint(q.BrokerName, ":", q.QueueId))
	}
	return strings.Join(all, " ")
}

// assertShares asks each member that want names for its assignment, with both lists out of order.
func assertShares(t *testing.T, strategy allocate.Strategy, queues []*queue, want map[string]string) {
	t.Helper()
	var members []string
	for member := range want {
		members = append(members, member)
	}
	slices.Reverse(queues)
	got := map[string]string{}
	for _, member := range members {
		got[member] = labels(strategy("group", member, queues, members))
	}
	assert.Equal(t, want, got)
}
