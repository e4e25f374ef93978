package devbroker

import (
	"fmt"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// config answers with the settings that delayd reads from a broker, as a file of Java properties.
func (b *Broker) config() *frame {
	levels := make([]string, len(b.levels))
	for i := range b.levels {
		levels[i] = fmt.Sprintf("%ds", b.levels[i].delay/time.Second)
	}
	const format = "brokerName=%s\nmessageDelayLevel=%s\nmaxMessageSize=%d\nautoCreateTopicEnable=%t\n" +
		"authenticationEnabled=false\nauthorizationEnabled=false\n"
	return &frame{Body: fmt.Appendf(nil, format, b.options.Name, strings.Join(levels, " "), protocol.MaxBodyBytes, !b.options.NoAutoCreate)}
}
