//go:build integration

package integration_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/dispatch/rocketmq"
	"github.com/delayd/delayd/internal/testing/sendtest"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

// run is a delayd command, with what it prints.
type run struct {
	*servers.Job
	cmd *exec.Cmd
	t   testing.TB
}

func startCommand(tb testing.TB, args ...string) run {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), patience)
	tb.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, servers.Delayd(tb), args...)
	return run{servers.Watch(tb, cmd), cmd, tb}
}

// patiently runs a command until it prints the text. It starts it again after a
// time-out, which a cold broker on a busy machine can cause.
func patiently(t *testing.T, text string, args ...string) (r run) {
	t.Helper()
	waitFor(t, text, func() bool {
		r = startCommand(t, args...)
		return r.Prints(t, text) || !strings.Contains(r.Printed(), "deadline exceeded")
	})
	r.Await(t, text)
	return r
}

// ends expects the exit status, and returns what was printed.
func (r run) ends(status int) string {
	r.t.Helper()
	r.Wait()
	require.Equal(r.t, status, r.cmd.ProcessState.ExitCode(), r.Printed())
	return r.Printed()
}

func fileOf(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// Every interface is safe to listen on here, since the sandbox has only loopback.
func TestNothingListensBeyondLoopbackUnasked(t *testing.T) {
	const token, ask = "--admin-token=0123456789abcdef", "--allow-unauthenticated"
	serve := []string{"serve", "--redis", servers.Redis(t).URL, "--webhook=http://127.0.0.1:1", "--listen=:0"}
	for _, c := range []struct {
		args         []string
		fix, started string
	}{
		{serve, ask, "anyone who can connect"},
		{serve, token, "in the clear"},
		{[]string{"dev", "--listen=0.0.0.0:0", "--broker-listen=127.0.0.1:0"}, token, "is running"},
		{[]string{"dev", "--listen=127.0.0.1:0", "--broker-listen=0.0.0.0:0", token}, ask, "is running"},
		{[]string{"mirror", "--rocketmq=127.0.0.1:1", "--group=g", "--from=a", "--to=b", "--delay=1s", "--listen=:0"}, ask, "listening"},
	} {
		assert.Contains(t, startCommand(t, c.args...).ends(2), "beyond loopback")
		startCommand(t, append(c.args, c.fix)...).Await(t, c.started)
	}
}

func TestTokensWorkOverTLS(t *testing.T) {
	const shop, ops = "shop-0123456789abcdef", "ops-0123456789abcdef"
	certificates := servers.NewCertificates(t)
	t.Setenv("OPS_TOKEN", ops)
	n := servers.StartNode(t, "--log-level=debug", "--config", fileOf(t, fmt.Sprintf(`
redis: file:%s
webhook: http://127.0.0.1:1
tls-cert: %s
tls-key: %s
admin-token: env:OPS_TOKEN
tokens:
  shop: {token: "file:%s", roles: [submit], topics: ["order-*"]}
`, fileOf(t, servers.Redis(t).URL+"\n"), certificates.Cert, certificates.Key, fileOf(t, shop+"\r\n"))))

	call := func(token string, args ...string) run {
		return startCommand(t, append(args, "--server", n.Addr, "--ca", certificates.CA, "--token", token)...)
	}
	call("file:"+fileOf(t, shop), "send", "order-eu", "hello", "--delay=1h", "--id=o1").ends(0)
	assert.Contains(t, call("env:OPS_TOKEN", "get", "o1").ends(0), "hello")
	assert.Contains(t, call(shop, "get", "o1").ends(1), "needs the role read")
	assert.Contains(t, call(shop, "send", "mail", "hello", "--delay=1h").ends(1), "only order-*")
	lines := fileOf(t, `{"topic":"mail"}`+"\n"+`{"topic":"order-eu"}`)
	assert.Regexp(t, `(?s)line 1: topic: .*1 accepted, 0 duplicates, 1 refused`, call(shop, "send", "--file", lines, "--delay=1h").ends(1))
	assert.Contains(t, call("", "stats").ends(1), "DELAYD_TOKEN")
	assert.Contains(t, startCommand(t, "stats", "--server", "https://"+n.Addr).ends(1), "--ca FILE")
	assert.Contains(t, startCommand(t, "stats", "--server", n.Addr, "--ca", servers.NewCertificates(t).CA).ends(1), "unknown authority")
	assert.Regexp(t, "needs https://|no answer", startCommand(t, "stats", "--server", n.Addr).ends(1))
	assert.NotContains(t, n.Log(), "0123456789")
}

func TestRocketMQWithACLAndTLS(t *testing.T) {
	for _, version := range []servers.Version{servers.V5, servers.V4} {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			certificates := servers.NewCertificates(t)
			cluster := servers.NewSecuredCluster(t, version, certificates)
			cluster.CreateTopic(t, "orders", 1)
			cluster.CreateTopic(t, "later", 1)
			secure := []string{"--rocketmq", cluster.NameServer, "--rocketmq-tls=verify", "--rocketmq-ca", certificates.CA}
			with := func(secretKey string, args ...string) []string {
				return slices.Concat(args, secure, []string{"--rocketmq-access-key", servers.AccessKey, "--rocketmq-secret-key", secretKey})
			}
			mirror := []string{"mirror", "--group=copier", "--from=orders", "--to=later", "--delay=1ms", "--from-start"}

			const advice = "check the access key and the secret key"
			for _, args := range [][]string{{"tail", "orders"}, {"group", "copier", "--topic=orders"}, mirror} {
				patiently(t, advice, with("wrong", args...)...).ends(1)
				patiently(t, advice, slices.Concat(args, secure)...).ends(1)
			}
			explain := []string{"explain", "key", "k", "--topic=orders", "--rocketmq", cluster.NameServer}
			patiently(t, "--rocketmq-ca", append(explain, "--rocketmq-tls=verify")...).ends(1)
			patiently(t, "broker-a", append(explain, "--rocketmq-tls=unverified")...).ends(0)
			patiently(t, "no RocketMQ name server answers", explain...).ends(1)

			redis := servers.Redis(t).URL
			n := servers.StartNode(t, with("wrong", "--redis", redis, "--max-attempts=1", "--retry-min=10ms", "--retry-max=50ms")...)
			api := n.NewClient(t)
			for _, result := range api.SubmitBatch(t.Context(), numbered("orders", 3, nil)) {
				require.NoError(t, result.Err)
			}
			waitFor(t, "several refusals", func() bool {
				status, err := api.Get(t.Context(), message.ByID("0"))
				require.NoError(t, err)
				require.NotEqual(t, message.Dead, status.State)
				return status.Attempts >= 3 && strings.Contains(status.LastError, advice)
			})
			require.NoError(t, n.Stop())
			assert.NotContains(t, n.Log(), servers.AccessKey, "RocketMQ 4 quotes it")

			n.Flags = []string{"--redis", redis, "--config", fileOf(t, fmt.Sprintf(`
clusters:
  main: {name-servers: %q, access-key: %s, secret-key: "file:%s", tls: verify, ca: %q}
routes:
  - topics: "*"
`, cluster.NameServer, servers.AccessKey, fileOf(t, servers.SecretKey+"\n"), certificates.CA))}
			n.Start(t)
			patiently(t, "mirroring", with(servers.SecretKey, mirror...)...)
			tail := patiently(t, "listening", with(servers.SecretKey, "tail", "later", "--from-start")...)
			for i := range 3 {
				tail.Await(t, fmt.Sprint("body ", i))
			}
			patiently(t, "MEMBER", with(servers.SecretKey, "group", "copier", "--topic=orders")...).ends(0)
			assert.NotContains(t, n.Log(), servers.SecretKey)

			t.Run("DeliveryNeedsOnlyPub", func(t *testing.T) { deliveryNeedsOnlyPub(t, cluster) })
			t.Run("DoctorNeedsOnlyALogin", func(t *testing.T) {
				cluster.AddUser(t, "examiner", servers.Rights{})
				doctor := []string{"doctor", "--redis", redis, "--rocketmq-access-key=examiner", "--rocketmq-secret-key", servers.SecretKey}
				waitFor(t, "doctor to reach the broker", func() bool {
					return startCommand(t, slices.Concat(doctor, secure)...).Prints(t, "/broker-a\n")
				})
			})
		})
	}
}

func deliveryNeedsOnlyPub(t *testing.T, cluster *servers.Cluster) {
	const user = "deliverer"
	cluster.CreateTopic(t, "allowed", 1)
	cluster.CreateTopic(t, "denied", 1)
	cluster.AddUser(t, user, servers.Rights{Topics: map[string]string{"allowed": "Pub"}})
	destination := destinationOf(t, rocketmq.ClusterOptions{
		NameServers: []string{cluster.NameServer}, AccessKey: user, SecretKey: servers.SecretKey, TLS: cluster.TLS(),
	})
	for _, count := range []int{2, 1} {
		sendtest.DeliverEventually(t, destination, sendtest.Unkeyed("allowed", count))
		waitFor(t, "the broker to deny each message", func() bool {
			return !slices.ContainsFunc(sendtest.Send(t, destination, sendtest.Unkeyed("denied", count)), func(outcome message.Outcome) bool {
				require.Equal(t, message.Unavailable, outcome.Verdict, "of %d together", count)
				require.False(t, outcome.MaybeSent)
				return !strings.Contains(outcome.Err.Error(), "the right Pub")
			})
		})
	}
}
