//go:build integration

package integration_test

import (
	"encoding/json"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/message"
)

// doctor returns the exit status, and each check's worst status with its cause.
func doctor(t *testing.T, flags ...string) (int, map[string]string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), servers.Delayd(t), append([]string{"doctor", "--json"}, flags...)...)
	output, _ := command.Output() // The exit status says it all.
	t.Logf("%s", output)
	var report struct {
		Findings []struct{ Check, Status, Cause string }
	}
	require.NoError(t, json.Unmarshal(output, &report))
	checks := map[string]string{}
	for _, finding := range report.Findings {
		if checks[finding.Check] == "" {
			checks[finding.Check] = finding.Status + " " + finding.Cause
		}
	}
	return command.ProcessState.ExitCode(), checks
}

func TestDoctorPassesASoundDeploymentAndNamesWhatBreaks(t *testing.T) {
	t.Parallel()
	redis, cluster := servers.Redis(t, "--appendonly", "yes", "--maxmemory", "64mb"), servers.RocketMQ(t, servers.V5)
	cluster.CreateTopic(t, "doctor-sound", 1)
	flags := []string{"--redis", redis.URL, "--rocketmq", cluster.NameServer}
	n := startNode(t, flags...)
	n.submit(numbered("doctor-sound", 32, nil)...)
	n.drained()
	n.submit(message.Message{Topic: "doctor-sound", Body: []byte("later"), Due: message.After(time.Hour)})

	status, checks := doctor(t, append(flags, "--server", n.URL)...)
	assert.Zero(t, status)
	for check, outcome := range checks {
		assert.Equal(t, "ok ", outcome, check)
	}

	n.submit(message.Message{ID: "lost", Topic: "doctor-missing", Body: []byte("now"), Due: message.After(0)})
	waitFor(t, "it to be a second late", func() bool { return time.Since(n.get("lost").DueAt) > time.Second })
	require.NoError(t, redis.Admin.ConfigSet(t.Context(), "maxmemory-policy", "allkeys-lru").Err())

	status, checks = doctor(t, flags...)
	assert.Equal(t, 1, status)
	assert.Equal(t, "problem ", checks["eviction"])
	assert.Equal(t, "problem no_route", checks["routes"])
	assert.Equal(t, "problem no_route", checks["overdue"])
}

func TestDoctorTriesTheGatewaysAndNoticesARelaysReject(t *testing.T) {
	t.Parallel()
	cluster := servers.RocketMQ(t, servers.V5)
	cluster.CreateTopic(t, "doctor-inbox", 1)
	cluster.CreateTopic(t, "doctor-inbox-rejects", 1)
	flags := []string{"--redis", servers.Redis(t).URL, "--rocketmq", cluster.NameServer, "--relay-inbox", "doctor-inbox", "--relay-topics", "orders"}
	first := servers.StartGateway(t, flags...)
	second := servers.StartGateway(t, flags...)
	await := func(gateway, relay string) {
		waitFor(t, "doctor to find the gateway "+gateway+"and the relay "+relay, func() bool {
			_, checks := doctor(t, "--server", first.URL)
			return checks["gateway"] == gateway && checks["relay"] == relay
		})
	}
	await("ok ", "ok ")

	cluster.Brokers[0].Call(t, &protocol.Frame{Code: protocol.RequestSend, Body: []byte("it names no topic"), Fields: protocol.Fields{
		"producerGroup": "doctor", "topic": "doctor-inbox", "queueId": "0", "defaultTopic": protocol.TemplateTopic,
		"defaultTopicQueueNums": "1", "sysFlag": "0", "bornTimestamp": "0", "flag": "0",
	}})
	await("ok ", "warning ")

	second.Kill() // Its report outlives it by some seconds.
	_, checks := doctor(t, "--server", first.URL)
	assert.Equal(t, "problem ", checks["gateway"])
}
