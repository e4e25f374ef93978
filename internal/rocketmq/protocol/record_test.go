package protocol

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// record lays a message out as a broker does. Each fixed field has bytes of its own.
func record(systemFlag uint32, body []byte, properties string) Record {
	be := binary.BigEndian
	host := func(ipv6 bool, last byte) []byte {
		address := []byte{10, 0, 0, last}
		if ipv6 {
			address = slices.Concat([]byte{0xfd}, make([]byte, 14), []byte{last})
		}
		return be.AppendUint32(address, 10911)
	}
	r := be.AppendUint32(be.AppendUint32(be.AppendUint32(be.AppendUint32(make([]byte, 4), 0xdaa320a7), 11), 3), 12)
	r = be.AppendUint32(be.AppendUint64(be.AppendUint64(r, 1<<33), 0xabcdef), systemFlag)
	r = append(be.AppendUint64(r, 1798761600000), host(systemFlag&primitive.FlagBornHostV6 != 0, 1)...)
	r = append(be.AppendUint64(r, 1798761600007), host(systemFlag&primitive.FlagStoreHostV6 != 0, 2)...)
	r = append(be.AppendUint32(be.AppendUint64(be.AppendUint32(r, 2), 13), uint32(len(body))), body...)
	r = append(be.AppendUint16(append(r, "\x06orders"...), uint16(len(properties))), properties...)
	be.PutUint32(r, uint32(len(r)))
	return r
}

func deflate(t *testing.T, body []byte) []byte {
	var packed bytes.Buffer
	writer := zlib.NewWriter(&packed)
	_, err := writer.Write(body)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return packed.Bytes()
}

func TestARecordDecodesAsInTheLibrary(t *testing.T) {
	for _, r := range []Record{
		record(0, []byte("paid"), "UNIQ_KEY\x01ABC\x02TAGS\x01已付\x02"),
		record(0, []byte{0, 1, 2}, ""),
		record(primitive.FlagCompressed, deflate(t, make([]byte, 5000)), "a\x01b"),
		record(primitive.FlagCompressed|3<<8, deflate(t, []byte("zlib by name")), ""),
	} {
		got, err := r.Decode(Queue{QueueId: 3})
		require.NoError(t, err)
		assert.Equal(t, primitive.DecodeMessage(r)[0], got)
	}
}

func TestAMemberOfABatchKeepsItsOwnID(t *testing.T) {
	m, err := record(0, []byte("paid"), "UNIQ_KEY\x01MEMBER\x02WAIT\x01true\x02UNIQ_KEY\x01BATCH\x02").Decode(Queue{})
	require.NoError(t, err)
	assert.Equal(t, "MEMBER", m.MsgId)
}

func TestTheStoreTimeIsFoundAfterAnIPv6Host(t *testing.T) {
	for _, flag := range []uint32{0, primitive.FlagBornHostV6, primitive.FlagStoreHostV6, primitive.FlagBornHostV6 | primitive.FlagStoreHostV6} {
		r := record(flag, []byte("paid"), "")
		m, err := r.Decode(Queue{})
		require.NoError(t, err)
		assert.Equal(t, []int64{1798761600007, 1798761600007, 1 << 33}, []int64{r.StoredAt().UnixMilli(), m.StoreTimestamp, r.Offset()})
		assert.Equal(t, "paid", string(m.Body))
	}
}

func TestACorruptRecordIsAnErrorAndNoPanic(t *testing.T) {
	whole := record(primitive.FlagBornHostV6, []byte("paid"), "a\x01b\x02")
	for size := range whole {
		_, err := whole[:size].Decode(Queue{})
		require.Error(t, err)
	}
}

func TestEveryCompressionIsInflatedWithinTheLimit(t *testing.T) {
	for codec, compress := range map[uint32]func(io.Writer) io.WriteCloser{
		0:              func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
		compressionLZ4: func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) },
		compressionZstd: func(w io.Writer) io.WriteCloser {
			writer, err := zstd.NewWriter(w)
			require.NoError(t, err)
			return writer
		},
	} {
		pack := func(body []byte) []byte {
			var packed bytes.Buffer
			writer := compress(&packed)
			_, err := writer.Write(body)
			require.NoError(t, errors.Join(err, writer.Close()))
			return packed.Bytes()
		}
		body := bytes.Repeat([]byte("paid "), 2000)
		whole := pack(body)
		m, err := record(primitive.FlagCompressed|codec, whole, "").Decode(Queue{})
		require.NoError(t, err)
		assert.Equal(t, body, m.Body)

		for _, corrupt := range [][]byte{[]byte("not compressed"), whole[:len(whole)/2]} {
			_, err = record(primitive.FlagCompressed|codec, corrupt, "").Decode(Queue{})
			assert.ErrorContains(t, err, "can't be inflated", codec)
		}
		_, err = record(primitive.FlagCompressed|codec, pack(make([]byte, MaxInflatedBytes+1)), "").Decode(Queue{})
		assert.ErrorContains(t, err, "more than the limit", codec)
	}
}
