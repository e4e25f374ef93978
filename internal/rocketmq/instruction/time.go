package instruction

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/intake/timetext"
	"github.com/delayd/delayd/message"
)

// readDue reads the due time from whichever of its four properties the message has. If it has none,
// the fallback counts, unless that is zero.
func readDue(properties map[string]string, fallback message.Due) (message.Due, error) {
	name, count := "", 0
	for _, candidate := range timeProperties {
		if properties[candidate] != "" {
			name, count = candidate, count+1
		}
	}
	switch {
	case count == 0 && fallback != message.Due{}:
		return fallback, nil
	case count != 1:
		return message.Due{}, fmt.Errorf("it has %d due times; give exactly one of %s", count, strings.Join(timeProperties, ", "))
	}
	due, err := parseDue(name, properties[name])
	if err != nil {
		return due, invalid(name, "%v", err)
	}
	if outOfRange, ok := errors.AsType[*message.InvalidError](due.Validate()); ok {
		return due, invalid(name, "%s", outOfRange.Detail)
	}
	return due, nil
}

func parseDue(property, text string) (message.Due, error) {
	switch property {
	case propertyDelay:
		delay, err := message.ParseDuration(text)
		return message.After(delay), err
	case propertyDelayMs:
		return timetext.DelayMs(text)
	case propertyAt:
		at, err := message.ParseTime(text)
		return message.At(at), err
	default:
		return timetext.AtMs(text)
	}
}

func readTTL(properties map[string]string) (time.Duration, error) {
	text := properties[propertyTTL]
	if text == "" {
		return 0, nil
	}
	ttl, err := timetext.TTL(text)
	if err != nil {
		return 0, invalid(propertyTTL, "%v", err)
	}
	return ttl, nil
}
