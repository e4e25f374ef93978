//go:build integration

package faults_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/delayd/delayd/integration/internal/faults"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/message"
)

const (
	producerGroup = "fault-run"
	// sendTimeout is that of RocketMQ's clients.
	sendTimeout = 3 * time.Second
)

// gatewayRequest is a request to the gateway, and how to try it.
type gatewayRequest struct {
	topic string
	// The first try is on this node and queue. An orderly request keeps to the queue.
	node, queue      int
	orderly, doubled bool
	tries            int
	frame            func(faults.Queue) *protocol.Frame
}

// try is how one try ended. It has no queue if nothing was sent.
type try struct {
	node    int
	queue   faults.Queue
	outcome faults.Outcome
	detail  string
	handle  string
}

// produce makes the workload's sends on time, until it is to stop.
func (c *caller) produce(workload faults.Workload) {
	batch := 0 // The API's batches count up from 1, and these down from -1.
	for send := range workload.Sends() {
		if !c.sleep(time.Until(c.start.Add(send.At))) {
			return
		}
		parts := slices.Collect(slices.Chunk(send.Messages, 1))
		if send.Style == faults.InBatch {
			parts = [][]faults.Planned{send.Messages}
		}
		batch -= len(parts)
		if first := batch; !c.catchingUp.Load() {
			c.calls.Go(func() {
				for i, part := range parts {
					if !c.sendDelayed(send, part, first+i) {
						return
					}
				}
			})
		}
	}
}

// sendDelayed sends one message or one batch, starts their changes, and reports whether it succeeded.
func (c *caller) sendDelayed(send faults.Send, messages []faults.Planned, batch int) (done bool) {
	calls, members := make([]faults.Call, len(messages)), make([]protocol.BatchMember, len(messages))
	for i, m := range messages {
		calls[i] = faults.Call{Verb: faults.Submit, Way: faults.BySend, Name: m.Name(), Content: m.Content, Batch: batch, Place: i}
		properties := c.appendTimer(propertiesOf(m.Content), m.Due, &calls[i])
		members[i] = protocol.BatchMember{Flag: m.Flag, Body: []byte(m.Body), Properties: protocol.Properties(properties)}
	}
	topic := messages[0].Topic
	handle, sent := c.request(calls, gatewayRequest{
		topic: topic, node: send.Node, queue: send.Queue, orderly: send.Style == faults.Orderly, doubled: send.Doubled,
		tries: maxTries, frame: sendFrame(topic, members),
	})
	if !sent {
		return false
	}
	for _, m := range messages {
		for _, change := range m.Changes {
			c.calls.Go(func() { c.changeByGateway(m, change, handle) })
		}
	}
	return calls[0].Outcome == faults.Done
}

// changeByGateway recalls a message if it is to and has a handle, and otherwise sends a message about it.
func (c *caller) changeByGateway(m faults.Planned, change faults.Change, handle string) {
	time.Sleep(time.Until(c.start.Add(change.At)))
	calls := []faults.Call{{Verb: change.Verb, Way: faults.BySend, Name: m.Name()}}
	request := gatewayRequest{topic: m.Topic, node: change.Node, queue: int(change.At.Milliseconds()), tries: maxTries}
	properties := protocol.AppendProperty(nil, protocol.PropertyUniqueKey, message.NewID())
	about := func(properties []byte) func(faults.Queue) *protocol.Frame {
		return sendFrame(m.Topic, []protocol.BatchMember{{Body: []byte("-"), Properties: protocol.Properties(properties)}})
	}
	switch {
	case change.Verb == faults.Reschedule:
		properties = c.appendTimer(protocol.AppendProperty(properties, "DELAYD_RESCHEDULE", m.ID), change.Due, &calls[0])
		request.tries, request.frame = 1, about(properties)
	case change.Recall && handle != "":
		calls[0].Way = faults.ByRecall
		request.frame = func(q faults.Queue) *protocol.Frame {
			return protocol.Recall{Group: producerGroup, Topic: m.Topic, Broker: q.Broker, Handle: handle}.Frame()
		}
	default:
		request.frame = about(protocol.AppendProperty(properties, "DELAYD_CANCEL", m.ID))
	}
	c.request(calls, request)
}

func propertiesOf(c faults.Content) (properties []byte) {
	properties = protocol.AppendProperty(properties, protocol.PropertyUniqueKey, c.SourceID)
	if c.ID != c.SourceID {
		properties = protocol.AppendProperty(properties, message.PropertyID, c.ID)
	}
	properties = protocol.AppendProperty(properties, protocol.PropertyTags, c.Tag)
	properties = protocol.AppendProperty(properties, protocol.PropertyKeys, strings.Join(c.Keys, protocol.KeySeparator))
	for name, value := range c.Properties {
		properties = protocol.AppendProperty(properties, name, value)
	}
	return properties
}

// appendTimer puts a due time in a call, and in the property that RocketMQ 5's client would set.
func (c *caller) appendTimer(properties []byte, due faults.Due, call *faults.Call) []byte {
	asked := c.ask(due, call)
	if due.Fixed {
		return protocol.AppendNumberProperty(properties, "TIMER_DELIVER_MS", asked.AtMs)
	}
	return protocol.AppendNumberProperty(properties, "TIMER_DELAY_MS", *asked.DelayMs)
}

// sendFrame returns what makes a try's frame. Like a client, it gives each try a new born time.
func sendFrame(topic string, members []protocol.BatchMember) func(faults.Queue) *protocol.Frame {
	send := protocol.Send{Group: producerGroup, Topic: topic, DefaultQueues: queueCount, Batch: len(members) > 1}
	if send.Batch {
		for _, m := range members {
			send.Body = protocol.AppendBatchMember(send.Body, m.Flag, m.Body, func(b []byte) []byte { return append(b, m.Properties...) })
		}
	} else {
		send.Flag, send.Body, send.Properties = members[0].Flag, members[0].Body, members[0].Properties
	}
	return func(q faults.Queue) *protocol.Frame {
		send := send
		send.Broker, send.QueueID, send.BornAtMs = q.Broker, q.ID, time.Now().UnixMilli()
		return send.Frame()
	}
}

// request makes the one request that carries the calls, with retries, and records them.
func (c *caller) request(calls []faults.Call, r gatewayRequest) (handle string, sent bool) {
	underWay := &c.nodes[r.node].sendsUnderWay
	defer underWay.Add(-1)
	if underWay.Add(1) > maxUnderWay {
		return "", false
	}
	start := now()
	tries := make([]try, 1, r.tries)
	var beside sync.WaitGroup
	if r.doubled {
		tries = tries[:2]
		beside.Go(func() { tries[1] = c.try(r, 1) })
	}
	tries[0] = c.try(r, 0)
	beside.Wait()
	for len(tries) < r.tries && !slices.ContainsFunc(tries, func(t try) bool { return t.outcome != faults.Unknown }) {
		tries = append(tries, c.try(r, len(tries)))
	}
	end := now()
	for _, t := range tries {
		handle = max(handle, t.handle)
		for i := range calls {
			call := &calls[i]
			call.Start, call.End = start, end
			call.Note(t.outcome, fmt.Sprintf("node %d, %s: %s %s", t.node, t.queue, t.outcome, t.detail))
			if t.queue != (faults.Queue{}) {
				call.Queues = append(call.Queues, t.queue)
			}
		}
	}
	c.recordCalls(calls)
	return handle, true
}

// try makes the try with this number. Each goes through the next node, and to the next broker.
func (c *caller) try(r gatewayRequest, number int) try {
	ctx, cancel := context.WithTimeout(c.t.Context(), sendTimeout)
	defer cancel()
	t := try{node: (r.node + number) % len(c.nodes), outcome: faults.Unknown}
	if !r.orderly {
		r.queue += number
	}
	brokers, producer := c.rocketMQ.Brokers, &c.nodes[t.node].producer
	want := faults.Queue{Broker: brokers[r.queue%len(brokers)].Name, ID: r.queue / len(brokers) % queueCount}
	queue, addr, err := producer.find(ctx, r.topic, want, r.orderly)
	var response *protocol.Frame
	if err == nil {
		t.queue = queue
		response, err = producer.call(ctx, addr, r.frame(queue))
	}
	if err != nil {
		t.detail = err.Error()
		return t
	}
	t.detail, t.handle = response.Remark, response.Fields["recallHandle"]
	switch response.Code {
	case protocol.CodeSuccess:
		t.outcome = faults.Done
	case protocol.CodeIllegalMessage: // The workload's messages are valid, so this is about an id.
		t.outcome = faults.Conflict
	case protocol.CodeIllegalOperation:
		t.outcome = faults.Refused
		if strings.Contains(response.Remark, message.ErrNotFound.Error()) {
			t.outcome = faults.NotFound
		}
	case protocol.CodeNotAvailable, protocol.CodeSystemError, protocol.CodeBusy, protocol.CodeGoAway:
	default:
		c.t.Errorf("node %d gave an answer that no fault excuses: code %d: %s", t.node, response.Code, response.Remark)
	}
	return t
}
