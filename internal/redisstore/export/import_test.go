package export

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/internal/redisstore/namespace"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/message"
)

// The bound on a script's bytes goes by the size as submitted, however well the body compresses.
func TestAnOpCountsABodyAtItsRealSize(t *testing.T) {
	compressor, err := record.NewCompressor()
	require.NoError(t, err)
	ns := &namespace.Client{Shards: keys.NewShards("delayd", 1), Compressor: compressor}
	const headerBytes = 38
	for _, size := range []int{100, 4 << 10, script.MaxBytes} {
		r := record.New(&message.Message{ID: "id", Topic: "t", Body: make([]byte, size), Due: message.After(0)})
		assert.InDelta(t, headerBytes+size, ns.EnqueueOp(nil, r).SizeBytes, 32)
		assert.InDelta(t, headerBytes+size, NewImporter(Target{Namespace: ns}, "any").messageOp(r).SizeBytes, 32)
	}
}
