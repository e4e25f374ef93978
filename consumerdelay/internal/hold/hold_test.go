package hold_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/consumerdelay/internal/hold"
)

type item = hold.Item[struct{}]

var unlimited = hold.Size{Items: math.MaxInt, Bytes: math.MaxInt}

// rig runs a buffer on the fake clock, and checks its limit after every fetch.
type rig struct {
	*hold.Buffer[struct{}]
	t     *testing.T
	limit hold.Size
	// largest is the size of an item that may be in the overflow slot.
	largest int
	running sync.WaitGroup
}

func newRig(t *testing.T, limit hold.Size, delay time.Duration) *rig {
	r := &rig{Buffer: hold.New[struct{}](limit, unlimited, delay), t: t, limit: limit}
	t.Cleanup(r.running.Wait)
	return r
}

// log is a window's source, and what has come out of the window.
type log struct {
	*hold.Window[struct{}]
	items []item

	mu      sync.Mutex
	fetched int
	takenAt []time.Time
}

// aged returns a log's items, which are all that old.
func aged(age time.Duration, count, bytes int) []item {
	items := make([]item, count)
	for i := range items {
		items[i] = item{Position: int64(i), At: time.Now().Add(-age), Bytes: bytes}
	}
	return items
}

// fill opens a window over the items, which nothing takes.
func (r *rig) fill(items []item) *log {
	l := &log{Window: r.Open(0, false), items: items}
	r.running.Go(func() {
		for {
			space, err := l.Reserve(r.t.Context(), 8)
			if err != nil {
				return
			}
			var found []*item
			for _, each := range items[space.From:min(len(items), int(space.From)+space.Items)] {
				found = append(found, &each)
			}
			l.mu.Lock()
			l.fetched += len(found)
			l.mu.Unlock()
			l.Fill(space, found, space.From+int64(len(found)))
			used := r.Used()
			assert.LessOrEqual(r.t, used.Items, r.limit.Items)
			assert.LessOrEqual(r.t, used.Bytes, r.limit.Bytes+r.largest)
			if found == nil {
				l.PauseFetching(space.From, time.Hour)
			}
		}
	})
	return l
}

// drain also takes each item, and checks that they come in order.
func (r *rig) drain(items []item) *log {
	l := r.fill(items)
	r.running.Go(func() {
		for l.Await(r.t.Context()) == nil {
			for _, taken := range l.Take(3) {
				l.mu.Lock()
				assert.EqualValues(r.t, len(l.takenAt), taken.Position)
				l.takenAt = append(l.takenAt, time.Now())
				l.mu.Unlock()
				assert.Equal(r.t, taken.Position, l.LowWatermark())
				l.Done(taken)
			}
		}
	})
	return l
}

func (l *log) taken() int {
	synctest.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.takenAt)
}

func TestEveryItemComesOutOnceAtItsOwnTimeWhateverTheSpace(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const delay = 6 * time.Hour
				random, start := rand.New(rand.NewPCG(seed, 0)), time.Now()
				r := newRig(t, hold.Size{Items: 1 + random.IntN(30), Bytes: 50 + random.IntN(3000)}, delay)
				r.largest = 1 + 9*39
				var logs []*log
				for range 1 + random.IntN(8) {
					items, at := aged(0, 60, 0), start.Add(-delay-time.Minute+time.Duration(random.IntN(120))*time.Second)
					for i := range items {
						at = at.Add(time.Duration(random.IntN(3)*random.IntN(2000)) * time.Millisecond)
						items[i].At, items[i].Bytes = at, 1+random.IntN(10)*random.IntN(40)
					}
					logs = append(logs, r.drain(items))
					synctest.Wait() // so that it has taken its space before the next window opens
				}
				time.Sleep(6 * time.Minute)
				for _, l := range logs {
					require.Equal(t, len(l.items), l.taken())
					for i, at := range l.takenAt {
						require.Equal(t, max(0, l.items[i].At.Add(delay).Sub(start)), at.Sub(start))
					}
				}
				assert.Zero(t, r.Used())
			})
		})
	}
}

func TestAFullBufferFetchesNothingForHoursAndThenLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, hold.Size{Items: 10, Bytes: 1000}, 6*time.Hour)
		l := r.drain(aged(0, 5000, 10))
		time.Sleep(6*time.Hour - time.Nanosecond)
		require.Zero(t, l.taken())
		assert.LessOrEqual(t, l.fetched, 10)
		assert.Equal(t, hold.State{Held: l.fetched, Next: int64(l.fetched), NextIsHeld: true}, l.State())
		time.Sleep(time.Nanosecond)
		assert.Equal(t, 5000, l.taken())
		assert.Equal(t, 5000, l.fetched, "some were fetched twice")
	})
}

func TestNeitherFreshItemsNorAWindowThatStallsStarveDueOnes(t *testing.T) {
	for name, age := range map[string]time.Duration{"fresh": 0, "stalled": 2 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, hold.Size{Items: 8, Bytes: 1000}, time.Hour)
				r.fill(aged(age, 100, 10))
				synctest.Wait()
				require.Equal(t, 8, r.Used().Items)
				assert.Equal(t, 100, r.drain(aged(2*time.Hour, 100, 10)).taken())
			})
		})
	}
}

func TestFreshItemsMakeWayForADueOneThatIsLargerThanTheBuffer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, hold.Size{Items: 8, Bytes: 1000}, time.Hour)
		r.largest = 5000
		fresh := r.drain(aged(0, 100, 100))
		synctest.Wait()
		assert.Equal(t, 3, r.drain(aged(time.Hour, 3, 5000)).taken())
		time.Sleep(time.Hour)
		assert.Equal(t, 100, fresh.taken())
	})
}

func TestALargeItemBesideAStalledWindowHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, hold.Size{Items: 20, Bytes: 1000}, time.Hour)
		r.largest = 5000
		r.fill(aged(time.Hour, 1, 10))
		synctest.Wait()
		assert.Equal(t, 3, r.drain(aged(time.Hour, 3, 5000)).taken())

		r.fill(aged(time.Hour, 1, 5000)) // It stalls in the overflow slot.
		synctest.Wait()
		assert.Zero(t, r.drain(aged(time.Hour, 1, 5000)).taken())
		assert.Equal(t, 50, r.drain(aged(time.Hour, 50, 10)).taken())
	})
}

func TestAnItemThatIsNeverDoneDoesNotHoldUpALargeOneBehindIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, hold.Size{Items: 20, Bytes: 1000}, time.Hour)
		r.Open(0, false)
		items := aged(time.Hour, 2, 10)
		items[1].Bytes = 700
		l := r.fill(items)
		for range items {
			synctest.Wait()
			require.Len(t, l.Take(1), 1)
		}
	})
}

func TestANewDelayAppliesToWhatIsHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, hold.Size{Items: 8, Bytes: 1000}, time.Hour)
		l := r.drain(aged(0, 20, 10))
		synctest.Wait()
		r.SetDelay(3 * time.Hour)
		time.Sleep(2*time.Hour + time.Millisecond)
		require.Zero(t, l.taken())
		r.SetDelay(2 * time.Hour)
		assert.Equal(t, 20, l.taken())
	})
}

func TestTheLowWatermarkWaitsForTheFirstItemThatIsNotDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, hold.Size{Items: 8, Bytes: 1000}, time.Hour)
		l := r.fill(aged(90*time.Minute, 4, 10))
		synctest.Wait()
		taken := l.Take(3)
		l.Done(taken[1:]...)
		assert.EqualValues(t, 0, l.LowWatermark())
		assert.Equal(t, hold.State{Taken: 1, Due: 1, Next: 4, Late: 30 * time.Minute}, l.State())

		l.Close()
		assert.Equal(t, 1, r.Used().Items, "what was taken is still in memory")
		l.Done(taken[0])
		assert.EqualValues(t, 3, l.LowWatermark())
	})
}

func TestAFetchIsDiscardedIfEarlierItemsWereLetGoMeanwhile(t *testing.T) {
	b := hold.New[struct{}](hold.Size{Items: 4, Bytes: 1000}, unlimited, time.Hour)
	window, items := b.Open(0, false), aged(0, 4, 10)
	space, err := window.Reserve(t.Context(), 2)
	require.NoError(t, err)
	window.Fill(space, []*item{&items[0], &items[1]}, 2)
	space, err = window.Reserve(t.Context(), 2)
	require.NoError(t, err)

	b.Open(0, false)
	window.Fill(space, []*item{&items[2], &items[3]}, 4)
	assert.EqualValues(t, 0, window.LowWatermark())
}

func TestAnImmediateWindowHasNoDelayEvenForATimeAhead(t *testing.T) {
	window := hold.New[struct{}](unlimited, unlimited, time.Hour).Open(0, true)
	space, err := window.Reserve(t.Context(), 1)
	require.NoError(t, err)
	window.Fill(space, []*item{&aged(-time.Minute, 1, 10)[0]}, 1)
	assert.Len(t, window.Take(1), 1)
}
