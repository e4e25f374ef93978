package mqgroup

import (
	"context"
	"fmt"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// PartialError lets this module's own handlers tell consumerdelay how far they got with a batch.
// The message at index Done has failed. Those before it are done, and are not repeated.
type PartialError struct {
	Done int
	// Permanent says that no retry of that message can succeed.
	Permanent bool
	Err       error
}

func (e *PartialError) Error() string { return e.Err.Error() }
func (e *PartialError) Unwrap() error { return e.Err }

// DeadLetter is the level that makes [Client.SendBack] use the group's dead-letter topic. Delay levels
// count from 1, and level 0 waits longer with each try: 10 s, 30 s, 1 minute, and so on.
const DeadLetter = -1

// SendBack has the master store a failed message again, in the group's retry topic, after the level's
// delay. One that has had maxRetries goes to the dead-letter topic. ctx can't cancel it.
func (c *Client) SendBack(ctx context.Context, q Queue, record Record, level int, maxRetries int32) error {
	broker, err := c.holderOf(q, record)
	if err != nil {
		return err
	}
	if !c.HasMaster(broker) {
		return fmt.Errorf("the master of the broker %s is down, and only it takes a message back", broker)
	}
	_, err = c.askCoordinator(context.WithoutCancel(ctx), broker, &protocol.Frame{Code: protocol.RequestSendBack, Fields: protocol.Fields{
		"group": c.group, "originTopic": q.Topic, "bname": broker, "offset": protocol.Decimal(record.Position()),
		"delayLevel": protocol.Decimal(level), "maxReconsumeTimes": protocol.Decimal(maxRetries), "unitMode": "false",
	}})
	return err
}

// holderOf names the broker whose log has a record. A static topic's queue may have moved since the
// record was stored, and its new host would take the record's position for another message's.
func (c *Client) holderOf(q Queue, record Record) (string, error) {
	if c.Host(q) == q.BrokerName {
		return q.BrokerName, nil
	}
	storeHost := record.StoreHost()
	for _, r := range c.replicas() {
		if r.Addr() == storeHost {
			return r.broker, nil
		}
	}
	return "", fmt.Errorf("no broker of the static topic %s has the address %s, at which the message was stored", q.Topic, storeHost)
}
