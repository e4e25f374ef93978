// Package convert knows the properties of a RocketMQ message that is read in order to be sent on.
package convert

import (
	"strconv"
	"strings"
	"time"

	"github.com/delayd/delayd/message"
)

// JavaShardingKey is Java's and the gRPC clients' name for the Go client's SHARDING_KEY.
const JavaShardingKey = "__SHARDINGKEY"

// StaysBehind reports whether a property must be left out of a message's next copy: a delivery
// has it as a field, it describes the first copy, or a broker would act on it a second time.
func StaysBehind(name string) bool {
	if strings.HasPrefix(name, "DELAYD_") {
		return name == message.PropertyID || name == message.PropertyDueMs
	}
	return name != JavaShardingKey && message.IsReservedProperty(name)
}

// Keys splits the property KEYS, in which only a space is a separator.
func Keys(keys string) []string {
	return strings.FieldsFunc(keys, func(r rune) bool { return r == ' ' })
}

// Resends counts the times that a message came back to delayd after delayd had sent it out.
const Resends = "DELAY_RESENDS"

// CountResend marks a message that has come back. With its old id, body and delay, it would otherwise pass for a retry.
func CountResend(properties map[string]string) {
	count, _ := strconv.Atoi(properties[Resends]) // It is absent the first time.
	properties[Resends] = strconv.Itoa(count + 1)
}

// DefaultLevels are the delays of the levels from 1 on, unless a broker has its own messageDelayLevel.
func DefaultLevels() []time.Duration {
	const s, m, h = time.Second, time.Minute, time.Hour
	return []time.Duration{s, 5 * s, 10 * s, 30 * s, m, 2 * m, 3 * m, 4 * m, 5 * m, 6 * m, 7 * m, 8 * m, 9 * m, 10 * m, 20 * m, 30 * m, h, 2 * h}
}
