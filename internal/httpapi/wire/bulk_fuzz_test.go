package wire_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/httpapi/wire"
)

func FuzzDecodeBulkCancel(f *testing.F) {
	f.Add(`{"ids":["a","\u8ba2"],"force":true}`)
	f.Add(`{"filter":{"topic":"t","order_key":"","due_after":1798761600000,"created_before":"2030-01-02 09:00:00+08:00"},"limit":5}`)
	f.Add(`{"filter":{"topic":"t","tag":null},"dry_run":true}`)
	f.Fuzz(func(t *testing.T, request string) {
		cancel, err := wire.DecodeBulkCancel([]byte(request))
		if err != nil {
			require.NotEqual(t, wire.CodeInternal, wire.ProblemOf(err).Code)
			return
		}
		require.True(t, cancel.Query == nil || cancel.Query.Topic != "" && cancel.IDs == nil)
		written := wire.AppendBulkCancel(nil, cancel)
		again, err := wire.DecodeBulkCancel(written)
		require.NoError(t, err)
		require.Equal(t, string(written), string(wire.AppendBulkCancel(nil, again)))
	})
}
