package rocketmq

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/delayd/delayd/dispatch/internal/keyorder"
	"github.com/delayd/delayd/dispatch/selector"
	"github.com/delayd/delayd/internal/testing/sendtest"
	"github.com/delayd/delayd/topology"
)

// world describes clusters to a plan. A broker is written cluster/room@name, and has two queues.
type world struct {
	Options
	brokers    []string
	conditions map[string]condition
	failingFor time.Duration
}

var regions = topology.Topology{Regions: map[string]string{"hz": "east", "sh": "east", "bj": "north"}}

func (w world) plan() *plan {
	w.Topology, w.Keyed, w.Unkeyed, w.MaxWait = regions, selector.Hash(), selector.RoundRobin, time.Minute
	var clusters []*clusterState
	for _, full := range w.brokers {
		cluster, name, _ := strings.Cut(full, "/")
		if len(clusters) == 0 || clusters[len(clusters)-1].name != cluster {
			clusters = append(clusters, &clusterState{name: cluster})
		}
		t := &target{condition: w.conditions[full], failingFor: w.failingFor}
		t.Broker, t.room, t.queues = full, regions.BrokerRoom(name), []*queue{{BrokerName: name}, {BrokerName: name, QueueId: 1}}
		s := clusters[len(clusters)-1]
		s.targets, s.queues = append(s.targets, t), append(s.queues, t.queues...)
	}
	return newPlan(&w.Options, clusters, newTopic("", &w.Options).selector)
}

func (s placement) String() string {
	if s.condition == down {
		return "waits"
	}
	return fmt.Sprint(s.Broker, ":", s.queue.QueueId)
}

// used lists the brokers that take a room's messages with no key.
func (w world) used(room string) []string {
	p, brokers := w.plan(), map[string]bool{}
	for range 4 * len(w.brokers) {
		broker, _, _ := strings.Cut(p.forRoom(room).String(), ":")
		brokers[broker] = true
	}
	return slices.Sorted(maps.Keys(brokers))
}

// keys says where each of many keys goes.
func (w world) keys() []string {
	p, placements := w.plan(), make([]string, 300)
	for i := range placements {
		placements[i] = p.forKey(fmt.Sprint("order-", i)).String()
	}
	return placements
}

func in(c condition, brokers ...string) map[string]condition {
	conditions := map[string]condition{}
	for _, broker := range brokers {
		conditions[broker] = c
	}
	return conditions
}

func TestATierIsLeftOnlyWhenNoneOfItsBrokersIsHealthy(t *testing.T) {
	const bj, hz1, hz2, sh = "c/bj@a", "c/hz@a", "c/hz@b", "c/sh@a"
	all := []string{bj, hz1, hz2, sh}
	for name, test := range map[string]struct {
		policy     topology.Policy
		room       string
		conditions map[string]condition
		want       []string
	}{
		"the room":                {topology.RoomFirst, "hz", nil, []string{hz1, hz2}},
		"what is left of it":      {topology.RoomFirst, "hz", in(down, hz1), []string{hz2}},
		"the region":              {topology.RoomFirst, "hz", in(down, hz1, hz2), []string{sh}},
		"degraded is not healthy": {topology.RoomFirst, "hz", in(degraded, hz1, hz2), []string{sh}},
		"anywhere":                {topology.RoomFirst, "hz", in(down, hz1, hz2, sh), []string{bj}},
		"the nearest degraded":    {topology.RoomFirst, "hz", in(degraded, all...), []string{hz1, hz2}},
		"nowhere":                 {topology.RoomFirst, "hz", in(down, all...), []string{"waits"}},
		"no room":                 {topology.RoomFirst, "", nil, all},
		"a room with no broker":   {topology.RoomFirst, "gz", nil, all},
		"region first":            {topology.RegionFirst, "hz", nil, []string{hz1, hz2, sh}},
		"past the region":         {topology.RegionFirst, "hz", in(down, hz1, hz2, sh), []string{bj}},
		"all":                     {topology.All, "hz", in(down, sh), []string{bj, hz1, hz2}},
	} {
		w := world{Options: Options{Locality: test.policy}, brokers: all, conditions: test.conditions}
		assert.Equal(t, test.want, w.used(test.room), name)
	}
}

func TestTheClustersOfATierShareTheLoadOrGoInTheirOrder(t *testing.T) {
	w := world{brokers: []string{"far/bj@a", "z/hz@a", "y/hz@a"}}
	assert.Equal(t, []string{"y/hz@a", "z/hz@a"}, w.used("hz"))
	w.Listed = true
	assert.Equal(t, []string{"z/hz@a"}, w.used("hz"))
	assert.Equal(t, []string{"far/bj@a"}, w.used(""))
	w.conditions = in(down, "z/hz@a")
	assert.Equal(t, []string{"y/hz@a"}, w.used("hz"))
}

func TestRoomsThatSendByTurnsEachReachAllTheirQueues(t *testing.T) {
	p, reached := world{brokers: []string{"c/hz@a", "c/sh@a"}}.plan(), map[string]bool{}
	for _, room := range []string{"hz", "sh", "hz", "sh"} {
		reached[p.forRoom(room).String()] = true
	}
	assert.Len(t, reached, 4)
}

func TestKeysAreSharedAmongClustersWhateverTheirOrder(t *testing.T) {
	keys := world{brokers: []string{"x/a", "y/a"}}.keys()
	assert.Equal(t, keys, world{brokers: []string{"y/a", "x/a"}}.keys())
	inX := len(slices.DeleteFunc(slices.Clone(keys), func(placement string) bool { return placement[0] != 'x' }))
	assert.InDelta(t, len(keys)/2, inX, float64(len(keys))/10)

	listed := world{Options: Options{Listed: true}, brokers: []string{"y/a", "x/a"}}
	assert.Equal(t, world{brokers: []string{"y/a"}}.keys(), listed.keys())
}

// Changing one of these would move users' keys.
func TestAKeysClusterNeverChanges(t *testing.T) {
	var clusters []byte
	for _, placement := range (world{brokers: []string{"x/a", "y/a", "z/a"}}).keys()[:24] {
		clusters = append(clusters, placement[0])
	}
	assert.Equal(t, "zzyxzyxzxzzzyyyzxyyxzyzz", string(clusters))
}

func drawWorld(t *rapid.T) world {
	w := world{conditions: map[string]condition{}}
	w.Listed = rapid.Bool().Draw(t, "listed")
	w.Locality = rapid.SampledFrom([]topology.Policy{topology.RoomFirst, topology.RegionFirst, topology.All}).Draw(t, "policy")
	names := []string{"x/bj@a", "x/hz@a", "x/hz@b", "y/hz@a", "y/sh@a", "z/a"}
	w.brokers = slices.Sorted(slices.Values(rapid.SliceOfNDistinct(rapid.SampledFrom(names), 1, -1, rapid.ID).Draw(t, "brokers")))
	for _, broker := range w.brokers {
		w.conditions[broker] = rapid.SampledFrom([]condition{healthy, degraded, down}).Draw(t, broker)
	}
	return w
}

func TestAKeyThatWaitsHasOneQueueWhateverTheRoomsPoliciesAndFailures(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		calm := world{Options: Options{Listed: w.Listed}, brokers: w.brokers}.plan()
		batch := sendtest.Batch("orders", rapid.SliceOfN(rapid.StringMatching(`[a-e]{1,2}`), 1, 30).Draw(t, "keys")...)
		for i := range batch {
			batch[i].Room = rapid.SampledFrom([]string{"", "hz", "sh", "bj"}).Draw(t, "room")
		}
		for got, indexes := range assign(w.plan(), batch, keyorder.All(batch)) {
			assert.IsIncreasing(t, indexes)
			for _, i := range indexes {
				want := calm.forKey(batch[i].OrderKey)
				assert.Equal(t, want.Broker, got.Broker)
				assert.Equal(t, want.queue, got.queue)
			}
		}
	})
}

func TestOnlyTheKeysOfAFailingBrokerMove(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		if w.Move = rapid.Bool().Draw(t, "move"); !w.Move {
			w.failingFor = time.Minute
		}
		best := slices.Min(slices.Collect(maps.Values(w.conditions)))
		primary := world{Options: w.Options, brokers: w.brokers}.keys()
		for i, got := range w.keys() {
			own, _, _ := strings.Cut(primary[i], ":")
			broker, _, _ := strings.Cut(got, ":")
			switch {
			case best == down:
				assert.Equal(t, "waits", got)
			case w.conditions[own] == best:
				assert.Equal(t, primary[i], got)
			default:
				assert.Contains(t, w.brokers, broker)
				assert.Equal(t, best, w.conditions[broker])
			}
		}
	})
}

func TestAKeyThatHasMovedWaitsForItsNewBrokerLikeAnyOther(t *testing.T) {
	w := world{brokers: []string{"x/a", "x/b", "x/c"}, conditions: in(down, "x/a"), failingFor: time.Minute}
	before, p := w.keys(), w.plan()
	justFailed := p.clusters[0].targets[1]
	justFailed.condition, justFailed.failingFor = degraded, 0
	for i, want := range before {
		assert.Equal(t, want, p.forKey(fmt.Sprint("order-", i)).String())
	}
}

func TestAKeyMovesWithinItsClusterIfItCan(t *testing.T) {
	w := world{Options: Options{Move: true}, brokers: []string{"x/a", "x/b", "y/a"}}
	primary := w.keys()
	w.conditions = in(down, "x/a")
	for i, got := range w.keys() {
		assert.Equal(t, primary[i][0], got[0])
	}
}
