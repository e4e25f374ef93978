package faults

import (
	"fmt"
	"strings"
)

const (
	// A RocketMQ topic takes a moment to create, so most of the topics are the webhook's.
	brokerTopics, gatewayTopics, webhookTopics = 8, 2, 400

	webhookPrefix = "hook-"
	// WebhookPattern is the route of the webhook's topics.
	WebhookPattern = webhookPrefix + "*"
)

// Topics are a run's topics on each destination. The first of each is the busiest.
type Topics struct {
	Broker, Webhook []string
	// Gateway are RocketMQ's too, and get their messages from its producers.
	Gateway []string
}

// NewTopics names the topics of a run. Runs that share a broker need different labels.
func NewTopics(label string) (t Topics) {
	for i := range brokerTopics {
		t.Broker = append(t.Broker, fmt.Sprintf("mq-%s-%d", label, i))
	}
	for i := range gatewayTopics {
		t.Gateway = append(t.Gateway, fmt.Sprintf("gw-%s-%d", label, i))
	}
	for i := range webhookTopics {
		t.Webhook = append(t.Webhook, fmt.Sprintf("%s%s-%d", webhookPrefix, label, i))
	}
	return t
}

// Pausable returns the topics that the workload pauses and resumes.
func (t Topics) Pausable() []string {
	return []string{t.Broker[1], t.Broker[2], t.Webhook[1], t.Webhook[2]}
}

// OnWebhook reports whether the topic goes to the webhook, and not to RocketMQ.
func OnWebhook(topic string) bool { return strings.HasPrefix(topic, webhookPrefix) }
