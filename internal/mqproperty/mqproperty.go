// Package mqproperty knows the properties of a RocketMQ message that is read in order to be sent on.
package mqproperty

import (
	"strings"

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
