package httpapi

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAForecastHasTheStepsOfItsSpanAndOnlyTheTokensTopics(t *testing.T) {
	withNode(t, func(n *node) {
		n.useTokens(adminToken, mailToken)
		n.as(adminToken).expect(201, "POST /v1/messages", `{"topic":"orders","body":"x","delay":"7h"}`)
		n.expect(201, "POST /v1/messages", `{"topic":"sms","body":"x","delay":"20m"}`)
		// busy returns the counts that aren't zero, by how long after the start their step begins.
		busy := func(query string, span time.Duration) map[time.Duration]float64 {
			fields := n.expect(200, "GET /v1/forecast"+query, "").fields
			counts, _ := fields["counts"].([]any)
			stepMs, _ := fields["step_ms"].(float64)
			step, found := time.Duration(stepMs)*time.Millisecond, map[time.Duration]float64{}
			require.Equal(n, span, step*time.Duration(len(counts)))
			for i, value := range append(counts, fields["later"]) {
				if count, _ := value.(float64); count > 0 {
					found[step*time.Duration(i)] = count
				}
			}
			return found
		}
		const day = 24 * time.Hour
		type at = map[time.Duration]float64
		assert.Equal(n, at{20 * time.Minute: 1, time.Hour: 1}, busy("", time.Hour))
		assert.Equal(n, at{15 * time.Minute: 1, 7 * time.Hour: 1}, busy("?span=day", day))
		assert.Equal(n, at{6 * time.Hour: 1}, busy("?span=month&topic=orders", 30*day))
		n.expectProblem(400, "invalid_field", "use hour, day or month", "GET /v1/forecast?span=week", "")

		n.as(mailToken)
		assert.Equal(n, at{15 * time.Minute: 1}, busy("?span=day", day))
	})
}

func TestTheClusterShowsWhoHasEachShard(t *testing.T) {
	withNode(t, func(n *node) {
		assert.Equal(n, []any{0.0}, n.expect(200, "GET /v1/cluster", "").fields["unowned_shards"])
		owner := n.store.NewNode()
		_, err := owner.Acquire(n.Context(), 0, time.Minute)
		require.NoError(n, err)
		fields := n.expect(200, "GET /v1/cluster", "").fields
		assert.Empty(n, fields["unowned_shards"])
		assert.Equal(n, []any{map[string]any{"id": owner.ID(), "shards": []any{0.0}}}, fields["nodes"])
	})
}

func TestProfilesAreBoundedAndLeaveOutTheCommandLine(t *testing.T) {
	withNode(t, func(n *node) {
		assert.Contains(n, n.expect(200, "GET /debug/pprof/", "").Body.String(), "/debug/pprof/heap\n")
		assert.Contains(n, n.expect(200, "GET /debug/pprof/goroutine?debug=1", "").Body.String(), "serveProfile")
		n.expectProblem(404, "unknown_route", "use one of profile, trace", "GET /debug/pprof/cmdline", "")
		for _, seconds := range []string{"46", "0", "1e9", ""} {
			n.expectProblem(400, "invalid_field", "from 1 to 45", "GET /debug/pprof/profile?seconds="+seconds, "")
		}
	})
}
