package relay

import (
	"context"

	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

// Check asks RocketMQ whether a relay with these settings could read its inbox. It needs no running
// node, joins no group and saves no offset. Its error gives the cause and the fix, and matches
// [remoting.ErrNoTopic] if the inbox doesn't exist, and [mqgroup.ErrNoGroup] if the group doesn't.
func Check(ctx context.Context, s Settings, nameServers []string, dialer remoting.Dialer) error {
	brokers, err := mqgroup.New(s.Group, "", nameServers, dialer)
	if err != nil {
		return err
	}
	defer brokers.Close()
	return brokers.CheckReadable(ctx, s.Inbox)
}
