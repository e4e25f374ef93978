package wire

import (
	"errors"
	"maps"

	"github.com/delayd/delayd/message"
)

// DeadCounts is a page of a topic's dead letters, counted by reason.
type DeadCounts struct {
	Reasons    map[message.Reason]int `json:"reasons"`
	NextCursor string                 `json:"next_cursor,omitempty"`
}

// AppendDeadCounts appends the counts, with a zero for each reason that they lack.
func AppendDeadCounts(dst []byte, counts DeadCounts) []byte {
	all := map[message.Reason]int{message.ReasonRefused: 0, message.ReasonExhausted: 0, message.ReasonExpired: 0, message.ReasonCorrupt: 0}
	maps.Copy(all, counts.Reasons)
	return appendStruct(dst, &DeadCounts{all, counts.NextCursor})
}

// DecodeDeadCounts is the reverse of [AppendDeadCounts].
func DecodeDeadCounts(data []byte) (counts DeadCounts, err error) {
	err = unmarshal(data, &counts)
	if err == nil && counts.Reasons == nil {
		err = errors.New("it has no reasons")
	}
	maps.DeleteFunc(counts.Reasons, func(_ message.Reason, count int) bool { return count == 0 })
	return counts, err
}
