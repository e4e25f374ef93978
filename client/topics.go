package client

import (
	"context"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

// List returns one page of the live messages that q selects. A page does bounded
// work, so with a filter it may be empty and not the last. [Client.All] walks every page.
func (c *Client) List(ctx context.Context, q message.Query) (message.Page, error) {
	query := pageQuery(q.Limit, q.Cursor)
	maps.Copy(query, wire.EncodeFilters(&q))
	return call(ctx, c, &request{method: http.MethodGet, path: withQuery("/v1/messages", query), repeatable: true}, wire.DecodePage)
}

func pageQuery(limit int, cursor string) url.Values {
	query := url.Values{}
	if limit != 0 {
		query.Set("limit", strconv.Itoa(limit))
	}
	if cursor != "" {
		query.Set("cursor", cursor)
	}
	return query
}

// All yields the live messages that q selects, fetching pages of q.Limit as they
// are needed. It ends after an error. A message that changes meanwhile may be
// missed, or seen twice.
func (c *Client) All(ctx context.Context, q message.Query) iter.Seq2[message.Status, error] {
	return func(yield func(message.Status, error) bool) {
		for next := q; ; {
			page, err := c.List(ctx, next)
			if err != nil {
				yield(message.Status{}, err)
				return
			}
			for i := range page.Messages {
				if !yield(page.Messages[i], nil) {
					return
				}
			}
			if page.NextCursor == "" {
				return
			}
			next.Cursor = page.NextCursor
		}
	}
}

// Stats counts the live messages, in total and by topic.
func (c *Client) Stats(ctx context.Context) (message.Stats, error) {
	return call(ctx, c, &request{method: http.MethodGet, path: "/v1/stats", repeatable: true}, wire.DecodeStats)
}

// Forecast counts what falls due within the span, on one topic, or on all if that is empty.
func (c *Client) Forecast(ctx context.Context, topic string, span message.Span) (message.Forecast, error) {
	query := url.Values{"span": {string(span)}, "topic": {topic}}
	return call(ctx, c, &request{method: http.MethodGet, path: withQuery("/v1/forecast", query), repeatable: true}, wire.DecodeForecast)
}

// CountDead counts a topic's dead letters by reason. It makes a request for each 10,000.
func (c *Client) CountDead(ctx context.Context, topic string) (map[message.Reason]int, error) {
	if err := message.ValidateTopic(topic); err != nil {
		return nil, err
	}
	total := map[message.Reason]int{}
	for cursor := ""; ; {
		path := withQuery(topicPath(topic, "dead"), pageQuery(0, cursor))
		page, err := call(ctx, c, &request{method: http.MethodGet, path: path, repeatable: true}, wire.DecodeDeadCounts)
		if err != nil {
			return nil, err
		}
		for reason, count := range page.Reasons {
			total[reason] += count
		}
		if page.NextCursor == "" {
			return total, nil
		}
		cursor = page.NextCursor
	}
}

// Redrive makes a topic's dead letters due now, and returns their number. Given
// any reasons, it takes only those letters. It is not repeated after an unknown
// outcome, since it would also send those that have died again.
func (c *Client) Redrive(ctx context.Context, topic string, only ...message.Reason) (int, error) {
	return c.onDeadLetters(ctx, topic, "redrive", wire.Redriven, only)
}

// Purge deletes a topic's dead letters, and returns their number. Given any
// reasons, it takes only those letters. It is not repeated after an unknown
// outcome, since it would also delete newer ones.
func (c *Client) Purge(ctx context.Context, topic string, only ...message.Reason) (int, error) {
	return c.onDeadLetters(ctx, topic, "purge", wire.Purged, only)
}

func (c *Client) onDeadLetters(ctx context.Context, topic, action, countName string, only []message.Reason) (int, error) {
	if err := message.ValidateTopic(topic); err != nil {
		return 0, err
	}
	query, names := url.Values{}, make([]string, len(only))
	for i, reason := range only {
		names[i] = string(reason)
	}
	if len(names) > 0 {
		query.Set("reason", strings.Join(names, ","))
	}
	r := request{method: http.MethodPost, path: withQuery(topicPath(topic, action), query), timeout: wire.DeadLetterTimeout + tryTimeout}
	return call(ctx, c, &r, func(body []byte) (int, error) { return wire.DecodeCount(body, countName) })
}

func topicPath(topic, action string) string {
	return "/v1/topics/" + url.PathEscape(topic) + "/" + action
}

// Pause stops a topic's deliveries on every node, but for those under way. Submits go on.
func (c *Client) Pause(ctx context.Context, topic string) (message.Control, error) {
	return c.control(ctx, http.MethodPost, topic, "pause", nil)
}

// Resume undoes [Client.Pause], and keeps the topic's limit.
func (c *Client) Resume(ctx context.Context, topic string) (message.Control, error) {
	return c.control(ctx, http.MethodPost, topic, "resume", nil)
}

// Limit bounds a topic's attempts a second, over all nodes together. Zero removes the limit.
func (c *Client) Limit(ctx context.Context, topic string, perSecond float64) (message.Control, error) {
	if err := message.ValidateRate(perSecond); err != nil {
		return message.Control{}, err
	}
	return c.control(ctx, http.MethodPut, topic, "limit", wire.AppendLimit(nil, perSecond))
}

func (c *Client) control(ctx context.Context, method, topic, action string, body []byte) (control message.Control, err error) {
	if err := message.ValidateTopic(topic); err != nil {
		return control, err
	}
	return call(ctx, c, &request{method: method, path: topicPath(topic, action), body: body, repeatable: true}, wire.DecodeControl)
}
