package protocol_test

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

func readBinary(header string) (*protocol.Frame, error) {
	const body = "body"
	wire := binary.BigEndian.AppendUint32(nil, uint32(4+len(header)+len(body)))
	wire = binary.BigEndian.AppendUint32(wire, 1<<24|uint32(len(header)))
	return protocol.ReadFrame(bytes.NewReader(append(wire, header+body...)))
}

func TestABinaryHeaderIsReadWholeOrRefused(t *testing.T) {
	const header = "\x00\x0e" + "\x00\x01\xdb" + "\x00\x00\x01\x02" + "\x00\x00\x00\x01" + "\x00\x00\x00\x04full" +
		"\x00\x00\x00\x0f" + "\x00\x07queueId" + "\x00\x00\x00\x0212"
	frame, err := readBinary(header)
	require.NoError(t, err)
	assert.Equal(t, &protocol.Frame{
		Code: protocol.CodeNotAvailable, Opaque: 258, Flag: protocol.FlagResponse,
		Remark: "full", Fields: protocol.Fields{"queueId": "12"}, Body: []byte("body"),
	}, frame)

	for size := range len(header) {
		_, err := readBinary(header[:size])
		assert.ErrorIs(t, err, protocol.ErrBadFrame, "%d bytes", size)
	}
}
