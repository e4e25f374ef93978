//go:build integration

package integration_test

import (
	"encoding/json"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
