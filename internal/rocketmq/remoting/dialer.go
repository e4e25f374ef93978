package remoting

import (
	"context"
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // RocketMQ's signature is an HMAC with SHA-1.
	"crypto/tls"
	"encoding/base64"
	"io"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// Dialer says how clients connect. The zero value uses plain TCP, and no login.
type Dialer struct {
	Credentials Credentials
	TLS         *tls.Config
	// Dial, if set, replaces TCP and TLS, as in tests.
	Dial func(ctx context.Context, addr string) (net.Conn, error)
	// RedialAfter is how long calls fail at once after a dial that failed, or whose
	// connection ended before any response. With zero, every call dials.
	RedialAfter time.Duration

	// Answer gets the server's own requests, and returns a response or nil.
	// Responses wait while it runs, so it must be quick.
	Answer func(request *protocol.Frame) *protocol.Frame
	// Lost is called when a connection has ended.
	Lost func()
}

func (d Dialer) dial(ctx context.Context, addr string) (net.Conn, error) {
	switch {
	case d.Dial != nil:
		return d.Dial(ctx, addr)
	case d.TLS != nil:
		return (&tls.Dialer{Config: d.TLS}).DialContext(ctx, "tcp", addr)
	default:
		return new(net.Dialer).DialContext(ctx, "tcp", addr)
	}
}

// Credentials are a login to RocketMQ's ACL. The token is optional.
type Credentials struct{ AccessKey, SecretKey, SecurityToken string }

// sign returns a copy of the request with the ACL's signature: an HMAC of the fields' values, in the
// order of their names, and then of the body.
func (c Credentials) sign(request *protocol.Frame) *protocol.Frame {
	if c.AccessKey == "" {
		return request
	}
	signed := *request
	signed.Fields = protocol.Fields{"AccessKey": c.AccessKey}
	maps.Copy(signed.Fields, request.Fields)
	if c.SecurityToken != "" {
		signed.Fields["SecurityToken"] = c.SecurityToken
	}
	mac := hmac.New(sha1.New, []byte(c.SecretKey))
	for _, name := range slices.Sorted(maps.Keys(signed.Fields)) {
		io.WriteString(mac, signed.Fields[name]) //nolint:errcheck // A hash takes every write.
	}
	mac.Write(signed.Body)
	for _, piece := range signed.Tail {
		mac.Write(piece)
	}
	signed.Fields["Signature"] = base64.StdEncoding.EncodeToString(mac.Sum(nil))
	return &signed
}
