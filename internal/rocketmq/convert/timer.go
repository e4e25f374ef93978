package convert

import (
	"strconv"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/message"
)

// Levels is a broker's messageDelayLevel: the delay of level 1, of level 2, and so on.
type Levels []time.Duration

// Delay returns the delay of a level above zero. As in a broker, a level past the last is the last.
func (l Levels) Delay(level int) time.Duration { return l[min(level, len(l))-1] }

// Due reads a message's delay level or timer, as RocketMQ 5.3 does: the first property that counts
// wins, and the later ones are not even parsed. It returns the zero Due if there is no delay.
func Due(m *primitive.Message, levels Levels) (message.Due, error) {
	return DueOf(m.GetProperty, levels)
}

// DueOf is [Due] for any source of properties.
func DueOf(property func(name string) string, levels Levels) (message.Due, error) {
	if text := property(primitive.PropertyDelayTimeLevel); text != "" {
		level, err := parseNumber(primitive.PropertyDelayTimeLevel, text, 32)
		if err != nil {
			return message.Due{}, err
		}
		if level > 0 {
			return message.After(levels.Delay(int(level))), nil
		}
	}
	// A broker sets this on a message that its timer has taken. One that a consumer passes on
	// still has the timer's properties, though the timer has run.
	if property("TIMER_OUT_MS") != "" {
		return message.Due{}, nil
	}
	for _, timer := range []struct {
		property string
		due      func(int64) message.Due
	}{
		{"TIMER_DELAY_SEC", func(n int64) message.Due { return after(n, time.Second) }},
		{"TIMER_DELAY_MS", func(n int64) message.Due { return after(n, time.Millisecond) }},
		{primitive.PropertyTimerDeliverMS, func(n int64) message.Due { return message.At(time.UnixMilli(n)) }},
	} {
		if text := property(timer.property); text != "" {
			n, err := parseNumber(timer.property, text, 64)
			return timer.due(max(n, 0)), err
		}
	}
	return message.Due{}, nil
}

// after caps the delay just past the limit, where validation refuses it. One that overflowed could
// be due at once.
func after(count int64, unit time.Duration) message.Due {
	return message.After(time.Duration(min(count, int64(message.MaxDelay/unit)+1)) * unit)
}

func parseNumber(property, text string, bits int) (int64, error) {
	n, err := strconv.ParseInt(text, 10, bits)
	if err != nil {
		return 0, invalid("properties", "%s is %.64q; write a whole number of at most %d bits, with no unit", property, text, bits)
	}
	return n, nil
}
