package protocol

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testing/fuzztest"
)

func FuzzSplitRecords(f *testing.F) {
	const bothV6 = primitive.FlagBornHostV6 | primitive.FlagStoreHostV6
	f.Add([]byte(slices.Concat(record(0, []byte("paid"), "UNIQ_KEY\x01A\x02"), record(bothV6, nil, "TRAN_MSG\x01true"))))
	f.Add([]byte(record(primitive.FlagCompressed, []byte("x\x9cKLJ\x06\x00\x02M\x01'"), "")))
	f.Add(append([]byte("\x7f\xff\xff\xff"), make([]byte, minRecordBytes)...))
	f.Fuzz(func(t *testing.T, body []byte) {
		var records []Record
		var err error
		fuzztest.RequireBounded(t, len(body), func() { records, err = SplitRecords(body) })
		if err != nil {
			return
		}
		require.True(t, bytes.Equal(body, slices.Concat(records...)), "the records must be all of the body")
		for _, r := range records {
			// A held record is asked these before it is decoded.
			offset, storedAt := r.Offset(), r.StoredAt()
			var m *primitive.MessageExt
			decode := func() { m, err = r.Decode(Queue{}) }
			if binary.BigEndian.Uint32(r[sysFlagAt:])&primitive.FlagCompressed == 0 {
				fuzztest.RequireBounded(t, len(r), decode)
			} else {
				decode()
			}
			if err == nil {
				require.Equal(t, []int64{offset, storedAt.UnixMilli()}, []int64{m.QueueOffset, m.StoreTimestamp})
				require.LessOrEqual(t, len(m.Body), MaxInflatedBytes)
			}
		}
	})
}

func FuzzRecordRoundTrip(f *testing.F) {
	f.Add([]byte("paid"), "TAGS", "已付", uint32(0))
	f.Add([]byte{0, 1, 2}, "a", "b\x01c", uint32(primitive.FlagCompressed|primitive.FlagBornHostV6))
	f.Fuzz(func(t *testing.T, body []byte, name, value string, flag uint32) {
		if strings.ContainsAny(name, "\x01\x02") || strings.Contains(value, "\x02") || len(name)+len(value) > 1<<14 {
			return
		}
		stored := body
		if flag &= primitive.FlagCompressed | primitive.FlagBornHostV6 | primitive.FlagStoreHostV6; flag&primitive.FlagCompressed != 0 {
			stored = deflate(t, body)
		}
		m, err := record(flag, stored, name+"\x01"+value+"\x02").Decode(Queue{})
		require.NoError(t, err)
		require.Equal(t, []string{"orders", string(body), value}, []string{m.Topic, string(m.Body), m.GetProperty(name)})
	})
}
