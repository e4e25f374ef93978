package webhook

import "net/http"

// Intercept sends the destination's requests to a receiver that needs no socket, and so runs on a fake clock.
func (d *Destination) Intercept(receiver http.RoundTripper) {
	d.transport.RegisterProtocol("http", receiver)
}
