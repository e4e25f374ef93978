package client

import (
	"context"
	"net/http"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

// CancelIDs cancels the message that each id names, as [Client.Cancel] does with
// [message.ByID], within the topic of the options if they have one. It takes up to
// [message.MaxBatchMessages], and counts a repeated id once.
// One that can't be cancelled doesn't stop the rest: check Skipped.
func (c *Client) CancelIDs(ctx context.Context, ids []string, options message.BulkOptions) (message.BulkResult, error) {
	if err := message.ValidateIDs(ids); err != nil {
		return message.BulkResult{}, err
	}
	return c.cancelBulk(ctx, wire.BulkCancel{IDs: ids, BulkOptions: options})
}

// CancelMatching cancels one page of the messages that q would list, each by the
// rule of [Client.Cancel]. The query must name a topic. Call it again with the
// result's cursor until that is empty. The state scheduled also selects those
// in flight. A failed attempt can move a message behind the cursor, so start
// again until nothing more is cancelled.
//
// It is safe to repeat, and is repeated after an unknown outcome. What the first
// try cancelled is then missing from the counts.
func (c *Client) CancelMatching(ctx context.Context, q message.Query, options message.BulkOptions) (message.BulkResult, error) {
	if err := q.Validate(); err != nil {
		return message.BulkResult{}, err
	}
	return c.cancelBulk(ctx, wire.BulkCancel{Query: &q, BulkOptions: options})
}

func (c *Client) cancelBulk(ctx context.Context, cancel wire.BulkCancel) (message.BulkResult, error) {
	return call(ctx, c, &request{
		method: http.MethodPost, path: "/v1/messages/cancel", body: wire.AppendBulkCancel(nil, cancel),
		repeatable: true, changesNothing: cancel.DryRun,
	}, wire.DecodeBulkResult)
}
