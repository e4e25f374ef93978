package message

// The range of a topic's rate limit, in attempts a second.
const (
	MinPerSecond = 0.01
	MaxPerSecond = 1_000_000
)

// Control is an operator's pause or rate limit on a topic. The zero value is neither.
type Control struct {
	Paused bool
	// PerSecond bounds the topic's attempts, over all nodes. Zero is no limit.
	PerSecond float64
}

// ValidateRate checks a [Control.PerSecond].
func ValidateRate(perSecond float64) error {
	if perSecond == 0 || MinPerSecond <= perSecond && perSecond <= MaxPerSecond {
		return nil
	}
	return invalid("per_second", "%g is out of range; use %g to %d, or 0 to remove the limit", perSecond, MinPerSecond, MaxPerSecond)
}
