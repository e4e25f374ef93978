package remoting

import (
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // RocketMQ's signature is an HMAC with SHA-1.
	"encoding/base64"
	"maps"
	"slices"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// The fields that a login adds to a request.
const (
	FieldAccessKey     = "AccessKey"
	FieldSignature     = "Signature"
	fieldSecurityToken = "SecurityToken"
)

// Credentials are a login to RocketMQ's ACL. The token is optional.
type Credentials struct{ AccessKey, SecretKey, SecurityToken string }

// Sign returns a signed copy of the request, or the request itself if there is no access key.
func (c Credentials) Sign(request *protocol.Frame) *protocol.Frame {
	if c.AccessKey == "" {
		return request
	}
	signed := *request
	signed.Fields = protocol.Fields{FieldAccessKey: c.AccessKey}
	maps.Copy(signed.Fields, request.Fields)
	if c.SecurityToken != "" {
		signed.Fields[fieldSecurityToken] = c.SecurityToken
	}
	signed.Fields[FieldSignature] = string(signature(&signed, c.SecretKey))
	return &signed
}

// SignedWith reports whether the request was signed with this secret, as a broker would judge it.
// The time that it takes doesn't reveal how much of a wrong signature is right.
func SignedWith(request *protocol.Frame, secret string) bool {
	return secret != "" && hmac.Equal(signature(request, secret), []byte(request.Fields[FieldSignature]))
}

// signature is an HMAC of the other fields' values, in the order of their names, and then of the body.
func signature(request *protocol.Frame, secret string) []byte {
	const usualFields = 24 // Room for these stays on the stack.
	names, size := make([]string, 0, usualFields), 0
	for name, value := range request.Fields {
		if name != FieldSignature {
			names, size = append(names, name), size+len(value)
		}
	}
	slices.Sort(names)
	values := make([]byte, 0, size)
	for _, name := range names {
		values = append(values, request.Fields[name]...)
	}
	mac := hmac.New(sha1.New, []byte(secret))
	mac.Write(values)
	mac.Write(request.Body)
	for _, piece := range request.Tail {
		mac.Write(piece)
	}
	return base64.StdEncoding.AppendEncode(nil, mac.Sum(values[:0]))
}
