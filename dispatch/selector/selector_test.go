package selector_test

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/dispatch/selector"
)

func queues(count int) []*primitive.MessageQueue {
	all := make([]*primitive.MessageQueue, count)
	for id := range all {
		all[id] = &primitive.MessageQueue{Topic: "orders", BrokerName: "broker-a", QueueId: id}
	}
	return all
}

func TestHashAgreesWithJava(t *testing.T) {
	// For each of these numbers of queues, the place in the list of the one that
	// SelectMessageQueueByHash chooses. "Aa" and "BB" collide, "f5a5a608" hashes
	// to zero, and "polygenelubricants" to the smallest int32.
	counts := []int{8, 12, 11, 24, 23, 13}
	for key, places := range map[string][]int{
		"a":                                    {1, 1, 9, 1, 5, 6},
		"0":                                    {0, 0, 4, 0, 2, 9},
		"42":                                   {6, 6, 1, 6, 6, 11},
		"order-1":                              {6, 2, 9, 14, 10, 2},
		"order-2":                              {5, 1, 8, 13, 9, 1},
		"order-3":                              {4, 0, 7, 12, 8, 0},
		"order-1001":                           {7, 11, 5, 23, 7, 0},
		"ORD20260101000017":                    {5, 9, 4, 21, 21, 4},
		"1970670598291982290":                  {6, 10, 3, 22, 9, 5},
		"user:9001:cart":                       {5, 1, 4, 13, 11, 5},
		"7f3c2a9e-5b1d-4e68-9a07-c4d2e8f61b35": {5, 5, 8, 5, 1, 4},
		"Aa":                                   {0, 0, 0, 0, 19, 6},
		"BB":                                   {0, 0, 0, 0, 19, 6},
		"f5a5a608":                             {0, 0, 0, 0, 0, 0},
		"polygenelubricants":                   {0, 8, 2, 8, 6, 11},
		"GydZG_":                               {0, 8, 2, 8, 6, 11},
		"订单 7":                                 {2, 10, 6, 10, 22, 1},
		"订单-20260101-0042":                     {5, 5, 8, 5, 14, 9},
		"张三":                                   {1, 1, 5, 1, 19, 11},
		"café":                                 {1, 9, 10, 9, 8, 8},
		"😀":                                    {3, 7, 7, 19, 13, 11},
		"order-🚀-7":                            {4, 0, 6, 12, 0, 7},
		"𠮷野家":                                  {5, 1, 4, 13, 18, 8},
		"￥１００":                                 {4, 8, 5, 20, 21, 0},
	} {
		for i, count := range counts {
			assert.Equal(t, places[i], selector.Hash()(key, queues(count)).QueueId, "%q over %d queues", key, count)
		}
	}
}

func TestRoundRobinIsEvenAcrossGoroutines(t *testing.T) {
	next, route := selector.RoundRobin(), queues(5)
	var (
		chosen  [5]atomic.Int32
		running sync.WaitGroup
	)
	for range 4 {
		running.Go(func() {
			for range 500 {
				chosen[next("ignored", route).QueueId].Add(1)
			}
		})
	}
	running.Wait()
	for id := range chosen {
		assert.EqualValues(t, 400, chosen[id].Load(), "queue %d", id)
	}
}

func TestNoQueuesGiveNil(t *testing.T) {
	for _, choose := range []selector.Func{selector.Hash(), selector.RoundRobin()} {
		assert.Nil(t, choose("key", nil))
	}
}
