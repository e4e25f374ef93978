package faults_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/integration/internal/faults"
)

func TestASmallRoundProvesNothing(t *testing.T) {
	var h scenario
	h.submit("a", 0, 100)
	h.submit("b", 50, 100)
	h.cancel("a", 100).Outcome = faults.Refused
	h.move("b", 100, 200).Outcome = faults.Unknown
	for _, id := range []string{"a", "b", "a"} {
		h.arrive(id, 100, 100)
	}
	h.replace("b", 300, 600).Content.Key = ""
	h.pause(500)
	h.resume(2000)
	whole := h.arrive("b#2", 600, 2000)
	whole.Tag, whole.Keys, whole.Properties = "tag", []string{"x"}, map[string]string{"user": "7"}
	hook := faults.NewTopics("t").Webhook[0]
	h.arrive("a", 100, 100).Topic = hook
	hung := h.arrive("a", 100, 100)
	hung.Topic, hung.Unanswered = hook, true
	h.Schedules = []faults.Schedule{{Name: "s", Message: faults.Content{Topic: "t"}, First: ms(3000), Last: ms(3000), Deleted: ms(3000)}}
	h.tick(3000)
	h.fault(faults.CutAPI, 0, 500)
	h.fault(faults.KillNode, 100, 500)
	h.fault(faults.KillBroker, 200, 500)

	tally := faults.Count(&h.History)
	assert.Equal(t, faults.Coverage{
		Accepted: 2, Replaced: 1, Refused: 1, Unknown: 1, AtBroker: 4, AtWebhook: 1, Topics: 2, Repeats: 1, Unanswered: 1,
		Ticks: 1, Paused: 1, SharedIDs: 1, WithFields: 1, Delayed: 1, Overlaps: 1,
		Faults: map[faults.Kind]int{faults.CutAPI: 1, faults.KillNode: 1, faults.KillBroker: 1},
	}, tally)
	assert.Subset(t, tally.Shortfalls(), []string{
		"cancels: 0, of at least 100", "topics with a delivery: 2, of at least 200", "fail Redis over on purpose: 0, of at least 1",
	})
}

func TestOnlyMessagesThatHadToFollowCountAsInOrder(t *testing.T) {
	var h scenario
	h.submit("a", 0, 100)
	h.submit("at the same moment", 5, 100)
	h.submit("later", 50, 100)
	for _, id := range []string{"a", "at the same moment", "later"} {
		h.arrive(id, 100, 100)
	}
	assert.Equal(t, 1, faults.Count(&h.History).InOrder)
}
