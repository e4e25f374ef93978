package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

// Get returns a message, or its receipt once it is delivered or cancelled. Like every
// call by id, it fails with [message.ErrAmbiguous] if ref fits several live messages.
func (c *Client) Get(ctx context.Context, ref message.Ref) (message.Status, error) {
	return c.callMessage(ctx, ref, url.Values{}, &request{method: http.MethodGet, repeatable: true})
}

// Replace schedules m in place of the message with exactly its topic, id and order key,
// and reports whether there was none. The id is required.
//
// It is not repeated after an unknown outcome: if the first try's message had
// gone out meanwhile, the second would be delivered as well.
func (c *Client) Replace(ctx context.Context, m message.Message) (status message.Status, created bool, err error) {
	if err := m.Validate(); err != nil {
		return message.Status{}, false, err
	}
	r := request{method: http.MethodPut, body: wire.AppendMessage(nil, &m)}
	status, err = c.callMessage(ctx, message.Ref{ID: m.ID, OrderKey: m.OrderKey}, url.Values{}, &r) // The body has the topic.
	return status, r.created && err == nil, err
}

// Reschedule gives a message a new due time. A delay counts from now, and a dead
// letter is sent again.
//
// It is not repeated after an unknown outcome: a delay would count from the
// repeat, and a message that the first try made due would seem too late to move.
func (c *Client) Reschedule(ctx context.Context, ref message.Ref, due message.Due) (message.Status, error) {
	if err := due.Validate(); err != nil {
		return message.Status{}, err
	}
	return c.callMessage(ctx, ref, url.Values{}, &request{method: http.MethodPatch, body: wire.AppendDue(nil, due)})
}

// Cancel stops a message. Success means that no destination has accepted it and
// none will, unless it was forced and the status has MaybeSent. Otherwise the
// error is [message.ErrTooLate].
//
// If an id is live both without an order key and with one, name the key: a
// retry by [message.ByID] could cancel the one after the other.
func (c *Client) Cancel(ctx context.Context, ref message.Ref, options message.CancelOptions) (message.Status, error) {
	query := url.Values{}
	if options.Force {
		query.Set("force", "true")
	}
	if options.Remember != 0 {
		query.Set("remember", options.Remember.String())
	}
	return c.callMessage(ctx, ref, query, &request{method: http.MethodDelete, repeatable: true})
}

// callMessage sends r to the URL of ref, and reads a status.
func (c *Client) callMessage(ctx context.Context, ref message.Ref, query url.Values, r *request) (message.Status, error) {
	if err := ref.Validate(); err != nil {
		return message.Status{}, err
	}
	if ref.Topic != "" {
		query.Set("topic", ref.Topic)
	}
	if !ref.AnyKey {
		query.Set("order_key", ref.OrderKey)
	}
	r.path = withQuery("/v1/messages/"+url.PathEscape(ref.ID), query)
	result, err := call(ctx, c, r, wire.DecodeResult)
	return result.Status, err
}

func withQuery(path string, query url.Values) string {
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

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
