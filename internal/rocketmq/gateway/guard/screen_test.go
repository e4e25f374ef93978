package guard

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// recorder is a connection that keeps what is written to it.
type recorder struct {
	net.Conn
	written []byte
}

func (r *recorder) Write(p []byte) (int, error) {
	r.written = append(r.written, p...)
	return len(p), nil
}

// screen writes a stream in pieces of one size, through a screen that refuses the key "trusted".
func screen(stream []byte, pieceBytes int) (keys []string, passed []byte, err error) {
	broker := new(recorder)
	conn := &screenedConn{Conn: broker, admit: func(key string) error {
		if keys = append(keys, key); key == "trusted" {
			return errWhitelisted
		}
		return nil
	}}
	for piece := range slices.Chunk(stream, pieceBytes) {
		_, err = conn.Write(piece)
	}
	return keys, broker.written, err
}

func frame(codec byte, header, body string) []byte {
	prefix := binary.BigEndian.AppendUint32(nil, uint32(4+len(header)+len(body)))
	return append(binary.BigEndian.AppendUint32(prefix, uint32(codec)<<24|uint32(len(header))), header+body...)
}

// binaryHeader has the access key "trusted".
const binaryHeader = "\x00\x0a\x00\x01\x3d\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x16" + "\x00\x09AccessKey\x00\x00\x00\x07trusted"

func TestAFrameWithARefusedKeyNeverArrivesWholeHoweverItIsCut(t *testing.T) {
	allowed := slices.Concat(frame(0, `{"code":10,"extFields":{"AccessKey":"shop","i":"`+"\xff"+`"}}`, "body"), frame(0, `{"code":34}`, ""))
	for _, refused := range [][]byte{frame(0, `{"extFields":{"Access\u004bey":"trust\u0065d"}}`, ""), frame(1, binaryHeader, "body")} {
		stream := slices.Concat(allowed, refused, allowed)
		for size := 1; size <= len(stream); size++ {
			keys, passed, err := screen(stream, size)
			require.ErrorIs(t, err, errWhitelisted)
			require.Equal(t, []string{"shop", "", "trusted"}, keys)
			require.Less(t, len(passed), len(allowed)+len(refused))
		}
	}
}

func TestAHeaderThatABrokerMightReadDifferentlyIsRefused(t *testing.T) {
	for _, header := range []string{
		`{"extFields":{"AccessKey":"trusted","AccessKey":"shop"}}`,
		`{"extFields":{"AccessKey":"trusted"},"extFields":{}}`,
		`{"EXTFIELDS":{"AccessKey":"trusted"}}`,
		`{"ext_fields":{"AccessKey":"trusted"}}`,
		`{"extFields":{'AccessKey':'trusted'}}`,
		`{"extFields":{"AccessKey":1234567}}`,
		`{"remark":{"AccessKey":"trusted"},"extFields":{"$ref":"$.remark"}}`,
		`{"extFields":{}} {"extFields":{"AccessKey":"trusted"}}`,
	} {
		_, passed, err := screen(frame(0, header, ""), 1000)
		require.ErrorIs(t, err, protocol.ErrBadFrame, header)
		assert.Empty(t, passed)
	}
}

func TestTheFramesOfARealClientPass(t *testing.T) {
	stream, err := os.ReadFile("../../protocol/testdata/java-5.3.3.frames")
	require.NoError(t, err)
	keys, passed, err := screen(stream, 1000)
	require.NoError(t, err)
	assert.Len(t, keys, 5)
	assert.Equal(t, stream, passed)
}

func FuzzScreen(f *testing.F) {
	f.Add(slices.Concat(frame(0, `{"extFields":{"AccessKey":"shop"}}`, "x"), frame(1, binaryHeader, "")), uint8(3))
	f.Add(frame(0, `{"code":10,"extFields":{"AccessKey":"trusted"}}`, ""), uint8(200))
	f.Fuzz(func(t *testing.T, stream []byte, size uint8) {
		_, passed, err := screen(stream, int(size)+1)
		require.True(t, err == nil || errors.Is(err, errWhitelisted) || errors.Is(err, protocol.ErrBadFrame), err)
		for reader := bytes.NewReader(passed); ; {
			arrived, err := protocol.ReadFrame(reader)
			if err != nil {
				return
			}
			require.NotEqual(t, "trusted", arrived.Fields["AccessKey"])
		}
	})
}
