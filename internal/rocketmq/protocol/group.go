package protocol

import (
	"encoding/json"
	"strings"
)

// The JSON bodies of a consumer group's requests and responses.
type (
	// Heartbeat makes a client a member of the groups that it lists, or keeps it one.
	Heartbeat struct {
		ClientID  string     `json:"clientID"`
		Consumers []Consumer `json:"consumerDataSet"`
	}
	// Consumer is one group of a [Heartbeat].
	Consumer struct {
		Group         string         `json:"groupName"`
		Type          string         `json:"consumeType"`
		Model         string         `json:"messageModel"`
		From          string         `json:"consumeFromWhere"`
		Subscriptions []Subscription `json:"subscriptionDataSet"`
	}
	// Subscription is a topic and its filter.
	Subscription struct {
		Topic      string `json:"topic"`
		Expression string `json:"subString"`
		Type       string `json:"expressionType"`
		// Tags are those of a tag filter. With none, every tag passes.
		Tags []string `json:"tagsSet,omitempty"`
		// Hashes are Java's hashes of the tags. A broker filters by them for every member that sends
		// no filter with its pulls, so wrong ones would make such a member skip messages.
		Hashes  []json.Number `json:"codeSet,omitempty"` // The Go client puts them in quotes.
		Version int64         `json:"subVersion"`
	}
	// MemberList answers [RequestMembers].
	MemberList struct {
		ClientIDs []string `json:"consumerIdList"`
	}
	// LockRequest is the body of [RequestLock] and [RequestUnlock].
	LockRequest struct {
		Group    string  `json:"consumerGroup"`
		ClientID string  `json:"clientId"`
		Queues   []Queue `json:"mqSet"`
	}
	// LockResult answers [RequestLock] with the queues that the client now holds.
	LockResult struct {
		Queues []Queue `json:"lockOKMQSet"`
	}
)

// The bits of a pull's system flag.
const (
	PullSavesOffset = 1 << iota
	PullMayWait
	PullHasFilter
)

// ParseTags reads a tag filter: tags between "||", or "*" for every message, which gives none.
func ParseTags(expression string) (tags []string) {
	if strings.TrimSpace(expression) == "*" {
		return nil
	}
	for part := range strings.SplitSeq(expression, "||") {
		if tag := strings.TrimSpace(part); tag != "" {
			tags = append(tags, tag)
		}
	}
	return tags
}
