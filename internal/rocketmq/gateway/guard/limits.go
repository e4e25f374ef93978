package guard

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// Limits are the settings of a broker that bear on a parked message.
type Limits struct {
	// DelayLevels are the delays of levels 1 and up. They are shared, and must not be changed.
	DelayLevels []time.Duration
	// MaxBodyBytes bounds a body as it is sent.
	MaxBodyBytes int
	// Assumed says that the broker wouldn't tell, and that these are RocketMQ's defaults.
	Assumed bool
}

// Limits returns the settings of the peer's broker. It fails only if the broker can't be asked.
func (g *Guard) Limits(ctx context.Context, peer Peer) (Limits, error) {
	s, err := g.survey(ctx, peer, MaxAge)
	if err != nil {
		return Limits{}, err
	}
	return s.limits, nil
}

// settings are a broker's configuration. They can hold passwords, so they are neither kept nor logged.
type settings map[string]string

func parseSettings(body []byte) settings {
	s := settings{}
	for line := range strings.Lines(string(body)) {
		if name, value, found := strings.Cut(line, "="); found {
			s[name] = strings.TrimSpace(value)
		}
	}
	return s
}

func (s settings) isOn(name string) bool { return strings.EqualFold(s[name], "true") }

func (s settings) limits() Limits {
	levels := parseDelayLevels(s["messageDelayLevel"])
	size, err := strconv.Atoi(s["maxMessageSize"])
	if levels == nil || err != nil || size <= 0 {
		return Limits{DelayLevels: protocol.DefaultDelayLevels(), MaxBodyBytes: protocol.MaxBodyBytes, Assumed: true}
	}
	return Limits{DelayLevels: levels, MaxBodyBytes: size}
}

// parseDelayLevels reads a list such as "1s 5m 2h 1d". It returns nil for any other text.
func parseDelayLevels(text string) []time.Duration {
	units := map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour, 'd': 24 * time.Hour}
	var levels []time.Duration
	for word := range strings.FieldsSeq(text) {
		count, err := strconv.ParseUint(word[:len(word)-1], 10, 32)
		unit, known := units[word[len(word)-1]]
		delay := time.Duration(count) * unit
		if err != nil || !known || delay/unit != time.Duration(count) { // The last is an overflow.
			return nil
		}
		levels = append(levels, delay)
	}
	return levels
}
