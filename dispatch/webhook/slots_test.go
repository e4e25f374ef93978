package webhook

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func isGranted(t *ticket) bool {
	select {
	case <-t.granted:
		return true
	default:
		return false
	}
}

func countGranted(tickets []*ticket) (count int) {
	for _, t := range tickets {
		if isGranted(t) {
			count++
		}
	}
	return count
}

func requestMany(s *slots, topic string, count int) []*ticket {
	tickets := make([]*ticket, count)
	for i := range tickets {
		tickets[i] = s.request(topic)
	}
	return tickets
}

func TestEachBusyTopicLeavesRoomForTheNext(t *testing.T) {
	s := newSlots(DefaultConcurrency, 0)
	for i, want := range []int{48, 10, 2, 1, 1, 1, 1, 0} {
		assert.Equal(t, want, countGranted(requestMany(s, strconv.Itoa(i), 100)), "topic %d", i)
	}
}

func TestTopicsTakeTurnsAtTheLastSlot(t *testing.T) {
	s := newSlots(1, 0)
	first, other, second := s.request("a"), s.request("b"), s.request("a")
	first.release(false)
	assert.True(t, isGranted(other))
	assert.False(t, isGranted(second))
}

func TestCapacityIsExactlyWhatATopicGetsAndNoSlotIsLost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.IntRange(1, 70).Draw(t, "slots")
		s := newSlots(count, 0)
		var tickets []*ticket
		t.Repeat(map[string]func(*rapid.T){
			"request": func(t *rapid.T) {
				topic, wanted := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "topic"), rapid.IntRange(1, 60).Draw(t, "wanted")
				promised := s.capacity(topic)
				added := requestMany(s, topic, wanted)
				require.Equal(t, min(promised, wanted), countGranted(added))
				tickets = append(tickets, added...)
				require.LessOrEqual(t, countGranted(tickets), count)
			},
			"release": func(t *rapid.T) {
				from := rapid.IntRange(0, len(tickets)).Draw(t, "from")
				to := rapid.IntRange(from, len(tickets)).Draw(t, "to")
				for _, ticket := range tickets[from:to] {
					ticket.release(false)
				}
				tickets = slices.Delete(tickets, from, to)
				require.Equal(t, len(tickets) > 0, countGranted(tickets) > 0, "someone waits while every slot is free")
			},
		})
		for _, ticket := range tickets {
			ticket.release(false)
		}
		require.Equal(t, count, s.free)
		require.Empty(t, s.topics)
	})
}

// net/http sends no request for a loopback address to a proxy, so no local
// receiver could show this.
func TestTheEnvironmentsProxyIsNotUsed(t *testing.T) {
	assert.Nil(t, newTransport(time.Second, 1).Proxy)
}
