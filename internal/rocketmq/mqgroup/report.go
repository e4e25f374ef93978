package mqgroup

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// Report is what a member says of itself when a broker asks, as it does for
// RocketMQ's admin tool. Members in Java and of rocketmq-client-go answer too.
type Report struct {
	// Offsets has the queues that it reads, and where it has got to in each.
	Offsets       map[Queue]int64
	Subscriptions []Subscription
	StartedAt     time.Time
	// Delay is the group delay, which only a member of consumerdelay has.
	Delay *time.Duration
}

const delayProperty = "DELAYD_DELAY_MS"

// Frame encodes the report as a response. Its table of queues has objects as keys, so it is not JSON.
func (r Report) Frame() *protocol.Frame {
	properties := map[string]string{"PROP_CONSUME_TYPE": pushConsumer, "PROP_CONSUMER_START_TIMESTAMP": protocol.Decimal(r.StartedAt.UnixMilli())}
	if r.Delay != nil {
		properties[delayProperty] = protocol.Decimal(r.Delay.Milliseconds())
	}
	var table [][]byte
	for q, offset := range r.Offsets {
		table = append(table, fmt.Appendf(protocol.EncodeJSON(q), `:{"commitOffset":%d}`, offset))
	}
	return &protocol.Frame{Body: fmt.Appendf(nil, `{"properties":%s,"subscriptionSet":%s,"statusTable":{},"mqTable":{%s}}`,
		protocol.EncodeJSON(properties), protocol.EncodeJSON(r.Subscriptions), bytes.Join(table, []byte(",")))}
}

func (r *replica) report(ctx context.Context, group, member string) (Report, error) {
	response, err := r.ask(ctx, &protocol.Frame{Code: protocol.RequestMemberReport, Fields: protocol.Fields{
		"consumerGroup": group, "clientId": member, "jstackEnable": "false",
	}})
	if err != nil {
		return Report{}, err
	}
	var body struct {
		Properties struct {
			DelayMs string `json:"DELAYD_DELAY_MS"`
		} `json:"properties"`
		Queues map[string]struct {
			Offset int64 `json:"commitOffset"`
			// Each client has its own spelling.
			DroppedInGo   bool `json:"dropped"`
			DroppedInJava bool `json:"droped"`
		} `json:"mqTable"`
	}
	if err := json.Unmarshal(protocol.QuoteKeys(response.Body), &body); err != nil {
		return Report{}, fmt.Errorf("its report can't be read: %w", err)
	}
	report := Report{Offsets: map[Queue]int64{}}
	if ms, err := strconv.ParseInt(body.Properties.DelayMs, 10, 64); err == nil {
		report.Delay = new(time.Duration(ms) * time.Millisecond)
	}
	for key, state := range body.Queues {
		var q Queue
		if err := json.Unmarshal([]byte(key), &q); err != nil {
			return Report{}, fmt.Errorf("its report names a queue that can't be read: %w", err)
		}
		if !state.DroppedInGo && !state.DroppedInJava {
			report.Offsets[q] = state.Offset
		}
	}
	return report, nil
}
