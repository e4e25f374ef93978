//go:build integration

package integration_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/consumerdelay"
	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

// Each reader has a user with just the rights that docs/reference/destinations.md lists for it.
func TestReadersNeedOnlyTheirListedRights(t *testing.T) {
	type rights = map[string]string
	for _, version := range []servers.Version{servers.V5, servers.V4} {
		t.Run(string(version), func(t *testing.T) {
			certificates := servers.NewCertificates(t)
			cluster := servers.NewSecuredCluster(t, version, certificates)
			for _, topic := range []string{"inbox", "inbox-rejects", "orders", "now", "later"} {
				cluster.CreateTopic(t, topic, 1)
			}
			for user, granted := range map[string]servers.Rights{
				"relay-user":  {Topics: rights{"inbox": "Sub", "inbox-rejects": "Pub", "orders": "Pub"}, Groups: rights{"inbox-relay": "Sub"}},
				"mirror-user": {Topics: rights{"now": "Sub", "later": "Pub"}, Groups: rights{"copier": "Sub"}},
				"member-user": {Topics: rights{"now": "Sub"}, Groups: rights{"audit": "Sub"}},
				"tail-user":   {Topics: rights{"later": "Sub", "inbox-rejects": "Sub"}, Groups: rights{"TOOLS_CONSUMER": "Sub"}},
				"group-user":  {Topics: rights{"now": "Sub"}, Groups: rights{"copier": "Sub,Get", "TOOLS_CONSUMER": "Sub"}},
			} {
				cluster.AddUser(t, user, granted)
			}
			as := func(user string, args ...string) []string {
				return slices.Concat(args, []string{
					"--rocketmq", cluster.NameServer, "--rocketmq-tls=verify", "--rocketmq-ca", certificates.CA,
					"--rocketmq-access-key", user, "--rocketmq-secret-key", servers.SecretKey,
				})
			}
			send := func(topic, body, properties string) {
				cluster.Brokers[0].Call(t, &protocol.Frame{Code: protocol.RequestSend, Body: []byte(body), Fields: protocol.Fields{
					"producerGroup": "tests", "topic": topic, "queueId": "0", "defaultTopic": protocol.TemplateTopic, "defaultTopicQueueNums": "4",
					"sysFlag": "0", "bornTimestamp": strconv.FormatInt(time.Now().UnixMilli(), 10), "flag": "0", "properties": properties,
				}})
			}

			t.Run("a cancel that is stored while no node runs holds", func(t *testing.T) {
				redis := servers.Redis(t)
				filled(t, redis.Admin, 0, []message.Message{
					{ID: "paid", Topic: "orders", Body: []byte("x"), Due: message.After(0)},
					{ID: "unpaid", Topic: "orders", Body: []byte("x"), Due: message.After(0)},
				})
				send("inbox", "malformed", "")
				send("inbox", "x", "DELAYD_CANCEL\x01paid")
				n := startNode(t, as("relay-user", "--redis", redis.URL, "--relay-inbox=inbox", "--relay-topics=orders")...)
				waitFor(t, "the unpaid order", func() bool { return n.get("unpaid").State == message.Delivered })
				assert.Equal(t, message.Cancelled, n.get("paid").State)
				assert.NotContains(t, n.Log(), "no longer wait")
				patiently(t, "malformed", as("tail-user", "tail", "inbox-rejects", "--from-start")...)
			})

			t.Run("a new mirror starts", func(t *testing.T) {
				send("now", "old", "")
				tail := patiently(t, "listening", as("tail-user", "tail", "later")...)
				patiently(t, "mirroring", as("mirror-user", "mirror", "--group=copier", "--from=now", "--to=later", "--delay=1ms")...)
				send("now", "fresh", "")
				tail.Await(t, "fresh")
				if version == servers.V5 {
					assert.NotContains(t, tail.Printed(), "old")
				}
				shown := patiently(t, "owners", as("group-user", "group", "copier", "--topic=now", "--json")...).ends(0)
				assert.NotContains(t, shown, "code 16")
				patiently(t, "needs the right Sub", as("mirror-user", "tail", "now")...)
			})

			t.Run("a delayed group starts at a time, and retries", func(t *testing.T) {
				authority, err := os.ReadFile(certificates.CA)
				require.NoError(t, err)
				config := consumerdelay.Config{TLS: &tls.Config{RootCAs: x509.NewCertPool()}, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
				require.True(t, config.TLS.RootCAs.AppendCertsFromPEM(authority))
				c, err := config.New(consumer.WithGroupName("audit"), consumer.WithNameServer([]string{cluster.NameServer}),
					consumer.WithCredentials(primitive.Credentials{AccessKey: "member-user", SecretKey: servers.SecretKey}),
					consumer.WithConsumeFromWhere(consumer.ConsumeFromTimestamp), consumer.WithConsumeTimestamp("20200101000000"))
				require.NoError(t, err)
				var retried atomic.Int32
				require.NoError(t, c.Subscribe("now", consumer.MessageSelector{}, func(ctx context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
					if messages[0].GetProperty(primitive.PropertyRetryTopic) != "" {
						retried.Add(1)
						return consumer.ConsumeSuccess, nil
					}
					retry, _ := primitive.GetConcurrentlyCtx(ctx)
					retry.DelayLevelWhenNextConsume = 1
					return consumer.ConsumeRetryLater, nil
				}))
				require.NoError(t, c.Start())
				waitFor(t, "both retries", func() bool { return retried.Load() == 2 })
				assert.NoError(t, c.Shutdown())
			})
		})
	}
}
