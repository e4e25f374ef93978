//go:build !linux

package alarm

import "time"

// waker does nothing outside Linux, where the runtime's own timers are precise enough.
type waker struct{}

func newWaker() waker                 { return waker{} }
func (waker) wakeAfter(time.Duration) {}
func (waker) close()                  {}
