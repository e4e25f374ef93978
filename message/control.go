package message

// The range of a topic's rate limit, in attempts a second.
const (
	MinPerSecond = 0.01
	MaxPerSecond = 1_000_000
)

// Control is how an operator holds a topic back. The zero value doesn't.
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
