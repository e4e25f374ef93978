package setting

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/delayd/delayd/message"
)

// MaxItems bounds each list and table of the file.
const MaxItems = 1024

// CheckTopicPattern accepts a topic's name in which * stands for any run of characters.
func CheckTopicPattern(pattern string) error {
	if message.ValidateTopic(strings.ReplaceAll(pattern, "*", "x")) != nil {
		return fmt.Errorf("no topic can match %.80q; use a topic's name, with * for any run of characters", pattern)
	}
	return nil
}

// CheckRoom accepts a room that a message may have. Any other would get every message refused.
func CheckRoom(room string) error {
	probe := message.Message{Topic: "probe", Due: message.After(0), Room: room}
	if invalid, ok := errors.AsType[*message.InvalidError](probe.Validate()); ok {
		return errors.New(invalid.Detail)
	}
	return nil
}

// CheckNamedRoom accepts exactly one room: not a list, and not an empty name.
func CheckNamedRoom(room string) error {
	if strings.ContainsAny(room, ",;") {
		return errors.New("it takes one room, not a list")
	}
	if strings.Contains(room, " ") {
		return fmt.Errorf("%.80q has a space; put a comma between rooms, or name the room without one", room)
	}
	return cmp.Or(NotEmpty(room), CheckRoom(room))
}

// CheckCount refuses more entries than the limit.
func CheckCount(count, limit int) error {
	if count > limit {
		return fmt.Errorf("it has %d entries; the limit is %d", count, limit)
	}
	return nil
}

// Both returns a check that passes only what both checks pass.
func Both(first, second func(string) error) func(string) error {
	return func(text string) error { return cmp.Or(first(text), second(text)) }
}

// NotEmpty refuses an empty text.
func NotEmpty(text string) error {
	if text == "" {
		return errors.New("it is empty; give a value, or leave it out")
	}
	return nil
}
