package guard

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

// A frame begins with the length of its rest in four bytes, its header's codec in one, and its
// header's length in three.
const (
	lengthBytes = 4
	prefixBytes = 8
)

// screenedConn lets a frame through only if its access key is admitted. It holds no bytes back: a
// broker acts only on a whole frame, so it is enough to fail the write that would end the header.
type screenedConn struct {
	net.Conn
	admit func(accessKey string) error

	mu sync.Mutex
	// head is as much of the current frame's prefix and header as has come.
	head []byte
	// bodyLeft counts the bytes before the next frame.
	bodyLeft int
	// refused is why a write failed. The stream is then out of step, so every later one fails too.
	refused error
}

func (c *screenedConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.refused == nil {
		c.refused = c.screen(p)
	}
	if c.refused != nil {
		return 0, c.refused
	}
	return c.Conn.Write(p)
}

// NetConn returns the socket, from under TLS too, for a caller that must close it without a write.
func (c *screenedConn) NetConn() net.Conn {
	if secured, ok := c.Conn.(*tls.Conn); ok {
		return secured.NetConn()
	}
	return c.Conn
}

func (c *screenedConn) screen(p []byte) error {
	for {
		skipped := min(c.bodyLeft, len(p))
		p, c.bodyLeft = p[skipped:], c.bodyLeft-skipped
		if p = c.fill(p, prefixBytes); len(c.head) < prefixBytes {
			return nil
		}
		frameBytes := lengthBytes + int64(binary.BigEndian.Uint32(c.head))
		headBytes := prefixBytes + int(binary.BigEndian.Uint32(c.head[lengthBytes:])&0xffffff)
		if frameBytes > protocol.MaxFrameBytes || int64(headBytes) > frameBytes || headBytes > prefixBytes+protocol.MaxHeaderBytes {
			return protocol.ErrBadFrame
		}
		if p = c.fill(p, headBytes); len(c.head) < headBytes {
			return nil
		}
		accessKey, err := accessKeyOf(c.head)
		if err != nil {
			return err
		}
		if err := c.admit(accessKey); err != nil {
			return err
		}
		c.head, c.bodyLeft = c.head[:0], int(frameBytes)-headBytes
	}
}

// fill moves bytes from p to the head until that has this size, and returns what is left of p.
func (c *screenedConn) fill(p []byte, size int) []byte {
	n := min(max(size-len(c.head), 0), len(p))
	c.head = append(c.head, p[:n]...)
	return p[n:]
}

// accessKeyOf reads a frame's prefix and header. It may change the prefix.
func accessKeyOf(head []byte) (string, error) {
	if isJSON := head[lengthBytes] == 0; isJSON {
		return accessKeyInJSON(head[prefixBytes:])
	}
	binary.BigEndian.PutUint32(head, uint32(len(head)-lengthBytes)) // It is now a frame with no body.
	frame, err := protocol.ReadFrame(bytes.NewReader(head))
	if err != nil {
		return "", err
	}
	return frame.Fields[remoting.FieldAccessKey], nil
}

// accessKeyInJSON takes only what every parser reads alike. A broker's parser is lenient: it ignores
// the case of names, lets a repeated name win, and follows references. Any of those could show it
// another key than the one that was admitted.
func accessKeyInJSON(text []byte) (accessKey string, err error) {
	var header struct {
		Code     jsontext.Value            `json:"code"`
		Language jsontext.Value            `json:"language"`
		Version  jsontext.Value            `json:"version"`
		Opaque   jsontext.Value            `json:"opaque"`
		Flag     jsontext.Value            `json:"flag"`
		Remark   jsontext.Value            `json:"remark"`
		Codec    jsontext.Value            `json:"serializeTypeCurrentRPC"`
		Fields   map[string]jsontext.Value `json:"extFields"`
	}
	lenientText := jsontext.AllowInvalidUTF8(true) // Go's client sends properties as they are.
	err = json.Unmarshal(text, &header, json.RejectUnknownMembers(true), lenientText)
	if value := header.Fields[remoting.FieldAccessKey]; err == nil && value != nil {
		err = json.Unmarshal(value, &accessKey)
	}
	if header.Fields["$ref"] != nil || header.Fields["@type"] != nil {
		err = errors.New("it has a reference or a type among its fields")
	}
	if err != nil {
		return "", fmt.Errorf("%w: its header is not plain JSON: %w", protocol.ErrBadFrame, err)
	}
	return accessKey, nil
}
