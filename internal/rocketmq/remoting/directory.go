package remoting

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

// Masters asks a name server for the brokers that are registered with it. It returns
// the address of each one's master by its name, or "" if only slaves are running.
func (c *Client) Masters(ctx context.Context) (map[string]string, error) {
	var answer protocol.BrokerList
	if err := c.askList(ctx, protocol.RequestBrokers, &answer); err != nil {
		return nil, err
	}
	masters := make(map[string]string, len(answer.Brokers))
	for name, broker := range answer.Brokers {
		masters[name] = broker.Addrs[protocol.MasterID]
	}
	return masters, nil
}

// Topics asks a name server for the topics of its brokers. RocketMQ 5 can be set to refuse.
func (c *Client) Topics(ctx context.Context) ([]string, error) {
	var answer protocol.TopicList
	err := c.askList(ctx, protocol.RequestTopicList, &answer)
	return answer.Topics, err
}

func (c *Client) askList(ctx context.Context, code int, answer any) error {
	response, err := c.Call(ctx, &protocol.Frame{Code: code})
	switch {
	case err != nil:
		return err
	case response.Code != protocol.CodeSuccess:
		return fmt.Errorf("it answers a name server's request with code %d", response.Code)
	case json.Unmarshal(protocol.QuoteKeys(response.Body), answer) != nil:
		return fmt.Errorf("its answer to request %d is not a name server's", code)
	}
	return nil
}
