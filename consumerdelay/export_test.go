package consumerdelay

import (
	"context"
	"net"
)

// SetDial keeps the consumer off the network, so that it can run on a fake clock.
func (c *Consumer) SetDial(dial func(context.Context, string) (net.Conn, error)) {
	c.settings.dialer.Dial = dial
}
