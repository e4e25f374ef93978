package park

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/message"
)

func TestEachMemberOfABatchGetsItsDelayInOrder(t *testing.T) {
	batch := batchOf(
		with("UNIQ_KEY", "K1", "TIMER_DELAY_SEC", "5").saying("first"), with("UNIQ_KEY", "K2").saying(largeBody),
		with("UNIQ_KEY", "K3", "DELAY", "2").saying("second"), with("DELAYD_DELAY", "5s").saying("third"),
	)
	for name, s := range map[string]send{"plain": batch, "compressed": compressed(batch)} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				response := r.answer(s)
				r.Len(strings.Split(response.Fields["msgId"], ","), 4)
				r.NotContains(response.Fields, "recallHandle")
				r.Equal([]string{largeBody}, bodies(r.deliverAfter(4*time.Second)))
				delivered := r.deliverAfter(2 * time.Second)
				r.Equal([]string{"first", "second", "third"}, bodies(delivered))
				r.Equal("K1", seen(delivered[0])["UNIQ_KEY"])
				r.Regexp("^[0-9A-F]{32}$", seen(delivered[2])["UNIQ_KEY"])
			})
		})
	}
}

func TestABatchsOwnPropertiesAreEachMembers(t *testing.T) {
	withRig(t, func(r *rig) {
		s := batchOf(with("TAGS", "own"), with())
		s.with = append(s.with, "TIMER_DELAY_SEC", "5", "TAGS", "shared")
		r.park(s)
		r.Empty(r.deliverAfter(4 * time.Second))
		delivered := r.deliverAfter(2 * time.Second)
		r.Equal([]string{"own", "shared"}, []string{delivered[0].Tag, delivered[1].Tag})
		r.NotEqual(delivered[0].SourceID, delivered[1].SourceID)
	})
}

func TestABatchLargerThanTheStoresKeepsItsOrder(t *testing.T) {
	withRig(t, func(r *rig) {
		var members []send
		var want []string
		for i := range message.MaxBatchMessages + 1 {
			members, want = append(members, with("DELAY", "1").saying(strconv.Itoa(i))), append(want, strconv.Itoa(i))
		}
		r.park(batchOf(members...))
		r.Equal(want, bodies(r.deliverAfter(2*time.Second)))
	})
}

func TestAlikeMembersAllArrive(t *testing.T) {
	withRig(t, func(r *rig) {
		object := with("UNIQ_KEY", "KEY", "TIMER_DELAY_SEC", "5")
		r.park(batchOf(object, object, object))
		r.park(batchOf(object, object, object))
		r.Equal(3, r.waiting(), "the second is a retry")

		anonymous := with("TIMER_DELAY_SEC", "5")
		r.park(batchOf(anonymous, anonymous))
		r.park(batchOf(anonymous, anonymous))
		r.Equal(7, r.waiting(), "with no ids, nothing says that the second is a retry")
	})
}

func TestABatchIsRefusedWhole(t *testing.T) {
	withRig(t, func(r *rig) {
		good := with("DELAY", "1")
		for words, s := range map[string]send{
			"message 2 of the batch: DELAYD_DELAY": batchOf(good, with("DELAYD_DELAY", "soon")),
			"message 3 of the batch: tag":          batchOf(good, good, with("TAGS", "a\tb")),
			"one at a time":                        batchOf(good, with("DELAYD_CANCEL", "a")),
			"1h":                                   batchOf(good, with("DELAYD_DELAY", "2h")).on(smallTopic),
			"from 1 to 10000":                      batchOf(append(make([]send, maxBatchMembers), good)...),
		} {
			r.refused(r.answer(s), protocol.CodeIllegalMessage, words)
		}
		keyed := func(key string) send { return with("UNIQ_KEY", key, "DELAY", "1") }
		r.refused(r.answer(batchOf(keyed("K1"), keyed("K2"), keyed("K3")).on(smallTopic)), protocol.CodeNotAvailable, "quota")
		r.Zero(r.waiting())

		r.park(with("DELAYD_ID", "a", "DELAY", "1").saying("in the way"))
		r.refused(r.answer(batchOf(good, keyed("K1"), with("DELAYD_ID", "a", "DELAY", "1"))), protocol.CodeIllegalMessage, "message 3 of the batch")
		r.Equal([]string{"in the way"}, bodies(r.deliverAfter(time.Minute)))
	})
}

func TestABatchsPropertiesAreMeasuredBeforeTheyAreCopied(t *testing.T) {
	withRig(t, func(r *rig) {
		for words, valueBytes := range map[string]int{"the properties have": 40_000, "each of its 2000 messages": 10_000} {
			s := batchOf(make([]send, 2000)...)
			s.with = append(s.with, "TIMER_DELAY_SEC", "5", "large", strings.Repeat("x", valueBytes))
			r.refused(r.answer(s), protocol.CodeIllegalMessage, words)
		}
	})
}

func TestARefusedBatchCanBeCorrected(t *testing.T) {
	withRig(t, func(r *rig) {
		member := func(key, id string) send { return with("UNIQ_KEY", key, "DELAYD_ID", id, "DELAY", "1").saying(key) }
		r.park(member("K0", "used"))
		r.refused(r.answer(batchOf(member("K1", "a"), with("UNIQ_KEY", "K2"), member("K3", "used"))), protocol.CodeIllegalMessage, "message 3")
		r.refused(r.answer(batchOf(member("K1", "a"), member("K3", "a"))), protocol.CodeIllegalMessage, "message 2")
		r.park(batchOf(member("K1", "a"), member("K3", "b"), member("K3", "b")))
		r.Equal([]string{"K0", "K1", "K3"}, bodies(r.deliverAfter(time.Minute)))
	})
}

func TestABatchsRetryNeedsNoQuotaForWhatIsStored(t *testing.T) {
	withRig(t, func(r *rig) {
		keyed := func(key string) send { return with("UNIQ_KEY", key, "DELAY", "1") }
		r.park(keyed("K1").on(smallTopic))
		r.refused(r.answer(batchOf(keyed("K1"), keyed("K2"), keyed("K3")).on(smallTopic)), protocol.CodeNotAvailable, "quota")
		r.Equal(1, r.waiting())
		for range 2 {
			r.park(batchOf(keyed("K1"), keyed("K2")).on(smallTopic))
		}
		r.Equal(2, r.waiting())
	})
}
