package delayproducer

import (
	"fmt"
	"strconv"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/delayd/delayd/message"
)

// The timer's properties that the Go library has no name for.
const (
	propertyDelaySec = "TIMER_DELAY_SEC"
	propertyDelayMs  = "TIMER_DELAY_MS"
	// A broker sets this on a message that its timer has taken, and consumers still see it.
	propertyTimerOutMs = "TIMER_OUT_MS"
)

// dueOf reads a message's delay as RocketMQ 5.3 does. The first property that
// counts wins, and the later ones are not even parsed.
func (p *Producer) dueOf(m *primitive.Message) (due message.Due, delayed bool, err error) {
	if text := m.GetProperty(primitive.PropertyDelayTimeLevel); text != "" {
		level, err := parseNumber(primitive.PropertyDelayTimeLevel, text, 32)
		if err != nil {
			return due, false, err
		}
		if level > 0 {
			return message.After(p.levels[min(int(level), len(p.levels))-1]), true, nil
		}
	}
	if m.GetProperty(propertyTimerOutMs) != "" {
		return due, false, nil // It is being passed on, with a timer that has run already.
	}
	for _, timer := range []struct {
		property string
		due      func(int64) message.Due
	}{
		{propertyDelaySec, func(n int64) message.Due { return after(n, time.Second) }},
		{propertyDelayMs, func(n int64) message.Due { return after(n, time.Millisecond) }},
		{primitive.PropertyTimerDeliverMS, func(n int64) message.Due { return message.At(time.UnixMilli(n)) }},
	} {
		if text := m.GetProperty(timer.property); text != "" {
			n, err := parseNumber(timer.property, text, 64)
			return timer.due(max(n, 0)), true, err
		}
	}
	return due, false, nil
}

// after stops just past the limit, where validation refuses the delay. One that overflowed could be due at once.
func after(count int64, unit time.Duration) message.Due {
	return message.After(time.Duration(min(count, int64(message.MaxDelay/unit)+1)) * unit)
}

func parseNumber(property, text string, bits int) (int64, error) {
	n, err := strconv.ParseInt(text, 10, bits)
	if err != nil {
		detail := fmt.Sprintf("%s is %.64q; write a whole number of at most %d bits, with no unit", property, text, bits)
		return 0, &message.InvalidError{Field: "properties", Detail: detail}
	}
	return n, nil
}
