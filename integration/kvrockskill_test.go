//go:build integration

package integration_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/internal/testing/whole"
	"github.com/delayd/delayd/message"
	"github.com/delayd/delayd/scheduler"
)

//nolint:gochecknoglobals // Flags have no other place.
var (
	kvrocksKills = flag.Int("kvrocks-kills", 4, "how many times to kill Kvrocks")
	kvrocksSeed  = flag.Uint64("kvrocks-seed", 1, "chooses the messages, and the moments of the kills")
)

const cancelEvery = 50

// The scheduler runs in this process, with a destination that costs nothing. That keeps Kvrocks
// inside a script for most of the time, which is where a kill can do harm.
func TestPromisesHoldWhenKvrocksIsKilledInMidDrain(t *testing.T) {
	t.Parallel()
	const perKill = 3000
	server, random := servers.Kvrocks(t), rand.New(rand.NewPCG(*kvrocksSeed, 0))
	st, err := whole.Open(t.Context(), connect(t, server.URL), redisstore.Options{Receipts: time.Hour})
	require.NoError(t, err)
	l := &killLedger{t: t, store: st, sent: make(chan struct{}), cancelled: map[string]bool{}, arrivals: map[string]killArrival{}}
	l.deliver()

	messages := numbered("orders", *kvrocksKills*perKill, func(_ int, m *message.Message) {
		if random.IntN(2) == 0 {
			m.OrderKey = fmt.Sprint("key-", random.IntN(500))
		}
	})
	for round := range slices.Chunk(messages, perKill) {
		// Half are waiting when the round falls due. The rest, and the cancels, come during its drain.
		burst := time.Now().Add(300 * time.Millisecond).Truncate(time.Millisecond)
		for i := range round {
			var delay time.Duration
			switch {
			case i < perKill/2 && i%(2*cancelEvery) == 0: // These cancels are in time on any machine.
				delay = time.Hour
			case round[i].OrderKey == "" && i%5 == 1:
				delay = time.Duration(random.IntN(1000)) * time.Millisecond
			}
			round[i].Due = message.At(burst.Add(delay))
		}
		l.submit(round[:perKill/2])
		<-time.After(time.Until(burst))
		var calls sync.WaitGroup
		calls.Go(func() { l.submit(round[perKill/2:]) })
		calls.Go(func() { l.cancelSome(round[:perKill/2]) })
		for range 1 + random.IntN(4) {
			select {
			case <-l.sent:
			case <-time.After(time.Second): // On a busy machine the drain can be over.
			}
		}
		<-time.After(time.Duration(random.IntN(2000)) * time.Microsecond)
		server.Kill()
		server.Start(t)
		calls.Wait()
	}

	var counts message.Counts
	waitFor(t, "the store to drain", func() bool {
		stats, err := st.Stats(t.Context())
		counts = stats.Counts
		return err == nil && counts.Scheduled+counts.Delivering == 0
	})
	require.Zero(t, counts)
	l.verify(messages)
	l.verifyReceipts(messages)
	for _, name := range []string{"claims", "sending", "keyed", "topics", "lanes:*"} {
		require.Empty(t, server.Admin.Keys(t.Context(), "*}:"+name).Val())
	}
}

// killLedger is the callers and the destination, and what each was told.
type killLedger struct {
	t     *testing.T
	store redisstore.View
	// sent tells whoever is waiting that a batch is about to be settled.
	sent chan struct{}

	mu        sync.Mutex
	cancelled map[string]bool
	arrivals  map[string]killArrival
	repeats   int
}

type killArrival struct {
	body  []byte
	place int
	at    time.Time
}

func (l *killLedger) deliver() {
	s, err := scheduler.New(l.store, l, scheduler.Options{RetryMin: 10 * time.Millisecond})
	require.NoError(l.t, err)
	stopped := make(chan error)
	go func() { stopped <- s.Run(l.t.Context()) }()
	l.t.Cleanup(func() { require.NoError(l.t, <-stopped) })
}

func (*killLedger) Capacity(string) int { return math.MaxInt }

// Send fails the first attempt of one message in a hundred.
func (l *killLedger) Send(_ context.Context, batch []message.Delivery, report message.Report) {
	var accepted, failed, skipped []int
	blocked := map[string]bool{}
	l.mu.Lock()
	for i, d := range batch {
		number, _ := strconv.Atoi(d.ID)
		_, isRepeat := l.arrivals[d.ID]
		switch {
		case blocked[d.OrderKey]:
			skipped = append(skipped, i)
		case number%100 == 1 && d.Attempt == 1:
			failed, blocked[d.OrderKey] = append(failed, i), d.OrderKey != ""
		case isRepeat:
			accepted, l.repeats = append(accepted, i), l.repeats+1
		default:
			accepted, l.arrivals[d.ID] = append(accepted, i), killArrival{slices.Clone(d.Body), len(l.arrivals), time.Now()}
		}
	}
	l.mu.Unlock()
	report(message.Outcome{Verdict: message.Accepted}, accepted...)
	report(message.Outcome{Verdict: message.Failed, Err: errors.New("not this time")}, failed...)
	report(message.Outcome{Verdict: message.Skipped}, skipped...)
	select {
	case l.sent <- struct{}{}:
	default:
	}
}

// insist repeats a call for as long as Kvrocks is away.
func (l *killLedger) insist(call func() error) error {
	for {
		if err := call(); !errors.Is(err, redisstore.ErrUnavailable) || l.t.Context().Err() != nil {
			return err
		}
	}
}

func (l *killLedger) submit(messages []message.Message) {
	for batch := range slices.Chunk(messages, 250) {
		if err := l.insist(func() (err error) {
			for _, result := range l.store.Submit(l.t.Context(), batch...) {
				err = errors.Join(err, result.Err)
			}
			return err
		}); err != nil {
			l.t.Errorf("submit: %v", err)
		}
	}
}

func (l *killLedger) cancelSome(messages []message.Message) {
	for i := 0; i < len(messages); i += cancelEvery {
		err := l.insist(func() error {
			_, err := l.store.Cancel(l.t.Context(), messages[i].Ref(), message.CancelOptions{})
			return err
		})
		if err != nil && !errors.Is(err, message.ErrTooLate) {
			l.t.Errorf("cancel %s: %v", messages[i].ID, err)
		}
		l.mu.Lock()
		l.cancelled[messages[i].ID] = err == nil
		l.mu.Unlock()
	}
}

// verify takes the messages in the order of their submission.
func (l *killLedger) verify(messages []message.Message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	broken, lastOfKey, cancels := map[string][]string{}, map[string]int{}, 0
	for _, m := range messages {
		arrival, arrived := l.arrivals[m.ID]
		dueAt, _ := m.Due.Time()
		var fault string
		switch {
		case l.cancelled[m.ID] && !arrived:
			cancels++
		case l.cancelled[m.ID]:
			fault = "sent after a cancel"
		case !arrived:
			fault = "lost"
		case arrival.at.Before(dueAt):
			fault = "early"
		case !slices.Equal(arrival.body, m.Body):
			fault = "changed"
		case m.OrderKey != "" && arrival.place < lastOfKey[m.OrderKey]:
			fault = "out of order"
		default:
			lastOfKey[m.OrderKey] = arrival.place
		}
		if fault != "" {
			broken[fault] = append(broken[fault], m.ID)
		}
	}
	l.t.Logf("seed %d, %d kills: %d delivered, %d cancelled, %d repeated", *kvrocksSeed, *kvrocksKills, len(l.arrivals), cancels, l.repeats)
	for fault, ids := range broken {
		l.t.Errorf("%d messages were %s, such as %s", len(ids), fault, ids[0])
	}
	require.NotZero(l.t, cancels)
}

// verifyReceipts finds a settlement that was cut in two: its messages are in no set, and yet not finished.
func (l *killLedger) verifyReceipts(messages []message.Message) {
	var readers errgroup.Group
	readers.SetLimit(256)
	for _, m := range messages {
		readers.Go(func() error {
			status, err := l.store.Get(l.t.Context(), m.Ref())
			if err == nil && status.State != message.Delivered && status.State != message.Cancelled {
				err = fmt.Errorf("message %s is still %s", m.ID, status.State)
			}
			return err
		})
	}
	require.NoError(l.t, readers.Wait())
}
