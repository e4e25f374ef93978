package httpapi

import (
	"context"
	"fmt"
	"net/http"

	"github.com/delayd/delayd/internal/httpapi/access"
	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

// maxBulkBytes fits the longest list of the longest ids, even if JSON escapes their every byte.
const maxBulkBytes = 1 << 20

// cancelBulk cancels a list of ids, or one page of what a filter selects.
func (s *server) cancelBulk(ctx context.Context, w http.ResponseWriter, r request) error {
	cancel, err := wire.DecodeBulkCancel(r.body.data)
	if err != nil {
		return err
	}
	var result message.BulkResult
	switch {
	case cancel.Query == nil:
		result, err = r.caller.intake.CancelIDs(ctx, cancel.IDs, cancel.BulkOptions)
	case r.caller.Has(access.Read):
		result, err = r.caller.intake.CancelMatching(ctx, *cancel.Query, cancel.BulkOptions)
	default:
		// A filter is a listing and a cancel in one, so it needs the roles of both.
		return forbidden("a cancel by filter also needs the role %s, which the token lacks; use another, or add the role to it", access.Read)
	}
	switch {
	case err != nil && result.Cancelled > 0:
		// A code such as busy would tell the caller that nothing was done.
		return unavailable(fmt.Sprintf("it stopped with %d cancelled, and is safe to repeat: %v", result.Cancelled, s.problem(r.Request, err)))
	case err != nil:
		return err
	}
	for i, skipped := range result.Skipped {
		result.Skipped[i].Err = s.problem(r.Request, skipped.Err)
	}
	return answerJSON(w, wire.AppendBulkResult(nil, &result), nil)
}
