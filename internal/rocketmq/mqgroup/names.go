package mqgroup

import (
	"fmt"
	"regexp"
	"strconv"
)

var (
	topicShape = regexp.MustCompile(`^[\w%|-]{1,255}$`)
	groupShape = regexp.MustCompile(`^[\w%|-]{1,120}$`)
)

// CheckTopic accepts a topic that can be read. Some, such as %DLQ%group, can't be sent to.
func CheckTopic(topic string) error {
	if !topicShape.MatchString(topic) {
		return fmt.Errorf("no topic can be named %.64q; a name has only ASCII letters, digits and _ - %% |", topic)
	}
	return nil
}

// CheckGroup accepts a consumer group's name.
func CheckGroup(group string) error {
	if !groupShape.MatchString(group) {
		return fmt.Errorf("no group can be named %.64q; a name has 1 to 120 ASCII letters, digits and _ - %% |", group)
	}
	return nil
}

// QueueName names a queue within its topic, as broker-a:3.
func QueueName(q *Queue) string { return q.BrokerName + ":" + strconv.Itoa(q.QueueId) }
