package client

import (
	"context"
	"net/http"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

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
