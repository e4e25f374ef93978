//go:build integration

package bench_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

const (
	burstSize    = 100_000
	payloadBytes = 256
	// singleCallers each make one call at a time, with one message.
	singleCallers = 64
	// batchCallers each submit one batch at a time.
	batchCallers  = 4
	batchMessages = 1000
	batchBytes    = 4 << 20

	defaultTopic = "bench"
)

// A shape is what messages look like.
type shape struct {
	topic string
	// topics and orderKeys are how many the messages are spread over. Zero means one topic, and no keys.
	topics, orderKeys int
	payloadBytes      int
	// source is what payloads are cut from.
	source []byte
}

var plain = shape{topic: defaultTopic, payloadBytes: payloadBytes, source: noise}

// A workload is some messages, each of which follows from its index.
type workload struct {
	shape
	// Messages are numbered through the whole run, so that no id is used twice.
	first, count int
	// The first is due at start, and each other one a spacing after the one before.
	start   time.Time
	spacing time.Duration
}

var lastNumber int

// messages returns new messages, which aren't due during the run.
func (s shape) messages(count int) workload {
	lastNumber += count
	return workload{shape: s, first: lastNumber - count, count: count, start: time.Now().Add(24 * time.Hour).Truncate(time.Second)}
}

// scaled applies -scale to a number of messages.
func scaled(count int) int { return max(int(float64(count)**scale), min(count, 16)) }

// An id is 20 bytes: a hash, so that ids come in no order, and the message's number.
// The hash is in letters, because BullMQ refuses an id that reads as an integer.
const idHashDigits, idNumberDigits = 8, 12

func (w workload) id(i int) string {
	const goldenRatio = 0x9e3779b1
	var id [idHashDigits + idNumberDigits]byte
	number := w.first + i
	for d, hash := 0, uint32(number)*goldenRatio; d < idHashDigits; d, hash = d+1, hash<<4 {
		id[d] = 'a' + byte(hash>>28)
	}
	for d := len(id) - 1; d >= idHashDigits; d, number = d-1, number/10 {
		id[d] = '0' + byte(number%10)
	}
	return string(id[:])
}

func numberOf(id string) (int, error) {
	if len(id) != idHashDigits+idNumberDigits {
		return 0, fmt.Errorf("no message has the id %q", id)
	}
	return strconv.Atoi(id[idHashDigits:])
}

const sourceBytes = 2 << 20

// noise doesn't compress.
var noise = func() []byte {
	bytes := make([]byte, sourceBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(bytes) // It never fails.
	return bytes
}()

// orders is JSON like a shop's: the same names again and again, among random ids and numbers.
var orders = func() (text []byte) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	for len(text) < sourceBytes {
		text = fmt.Appendf(text, `{"order_id":"%016x%016x","customer":{"id":%d,"email":"%x@example.com","country":%q},`+
			`"status":%q,"created_at":%q,"items":[`,
			random.Uint64(), random.Uint64(), random.IntN(1e8), random.Uint32(), pick("CN", "DE", "US", "BR"),
			pick("unpaid", "reserved", "shipped"), time.Unix(1.7e9+random.Int64N(1e7), 0).UTC().Format(time.RFC3339))
		for range 1 + random.IntN(5) {
			text = fmt.Appendf(text, `{"sku":"SKU-%07d","name":"%s %s","quantity":%d,"unit_price":%.2f,"warehouse":"wh-%d"},`,
				random.IntN(1e7), pick("Steel", "Cotton", "Wireless", "Folding", "Glass"), pick("kettle", "shirt", "mouse", "chair", "jar"),
				1+random.IntN(4), 200*random.Float64(), random.IntN(30))
		}
		text = append(text[:len(text)-1], "]},"...)
	}
	return text
}()

func (w workload) payload(i int) []byte {
	return w.source[i*payloadBytes%(len(w.source)-w.payloadBytes):][:w.payloadBytes:w.payloadBytes]
}

func (w workload) due(i int) time.Time { return w.start.Add(time.Duration(i) * w.spacing) }

func (w workload) topicOf(i int) string {
	if w.topics == 0 {
		return w.topic
	}
	return w.topic + "-" + strconv.Itoa(i%w.topics)
}

func (w workload) orderKey(i int) string {
	if w.orderKeys == 0 {
		return ""
	}
	return "key-" + strconv.Itoa((w.first+i)%w.orderKeys)
}

// eachAlone times a call for each message, by [singleCallers].
func (w workload) eachAlone(tb testing.TB, call func(i int) error) time.Duration {
	return timeCalls(tb, singleCallers, w.count, func(_, i int) error { return call(i) })
}

// inBatches times a call for each batch, by [batchCallers]. A batch ends before the index to.
func (w workload) inBatches(tb testing.TB, call func(caller, from, to int) error) time.Duration {
	size := min(batchMessages, batchBytes/w.payloadBytes)
	return timeCalls(tb, batchCallers, (w.count+size-1)/size, func(caller, batch int) error {
		return call(caller, batch*size, min((batch+1)*size, w.count))
	})
}

// timeCalls has some callers share a number of calls, none of which may fail.
func timeCalls(tb testing.TB, callers, calls int, call func(caller, i int) error) time.Duration {
	var next atomic.Int64
	var group errgroup.Group
	start := time.Now()
	for caller := range callers {
		group.Go(func() (err error) {
			for i := int(next.Add(1)); i <= calls && err == nil; i = int(next.Add(1)) {
				err = call(caller, i-1)
			}
			return err
		})
	}
	require.NoError(tb, group.Wait())
	return time.Since(start)
}
