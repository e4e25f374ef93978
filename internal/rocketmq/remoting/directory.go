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
	var answer struct {
		BrokerAddrTable map[string]struct{ BrokerAddrs map[int64]string }
	}
	if err := c.askList(ctx, protocol.RequestBrokers, &answer); err != nil {
		return nil, err
	}
	masters := make(map[string]string, len(answer.BrokerAddrTable))
	for name, broker := range answer.BrokerAddrTable {
		masters[name] = broker.BrokerAddrs[protocol.MasterID]
	}
	return masters, nil
}

// Topics asks a name server for the topics of its brokers. RocketMQ 5 can be set to refuse.
func (c *Client) Topics(ctx context.Context) ([]string, error) {
	var answer struct{ TopicList []string }
	err := c.askList(ctx, protocol.RequestTopicList, &answer)
	return answer.TopicList, err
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
