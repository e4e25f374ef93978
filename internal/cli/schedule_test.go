package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/httpapi/wire"
)

func TestAScheduleIsManagedFromTheCommandLine(t *testing.T) {
	t.Parallel()
	node := startDev(t)
	do := func(line string, more ...string) string {
		t.Helper()
		return node.with("DELAYD_TAG=stray").ok(t, append(strings.Fields("schedule "+line), more...)...)
	}
	shown := do("put poll --topic jobs --body go --timezone Asia/Kolkata --missed all --start 2090-01-02T09:00:07Z --max-runs 8 "+
		"--order-key k --key a --property p=v --flag 7 --ttl 5m --room hz", "--cron", "@every 90s")
	for _, row := range []string{
		"cron +@every 90s", "missed +all", "topic +jobs", "body +go", "order key +k", "keys +a", "property +p=v", "flag +7", "ttl +5m", "room +hz",
		"runs +0 of 8", `start +2090-01-02 14:30:07\+05:30 \(in .*`,
	} {
		assert.Regexp(t, "(?m)^"+row+"$", shown)
	}
	assert.NotContains(t, shown, "stray")

	assert.Equal(t, 8, strings.Count(do("next poll --count 20"), "+05:30  IST"))
	assert.JSONEq(t, `{"next":["2090-01-02T09:10:37Z"]}`, do("next poll --after 2090-01-02T09:10:00Z --json"))
	do("put ending --cron @daily --topic jobs --body go --start 2090-01-01T12:00:00Z --end 2090-01-03T00:00:00Z")
	assert.JSONEq(t, `{"next":["2090-01-02T00:00:00Z","2090-01-03T00:00:00Z"]}`, do("next ending --json"))

	assert.Equal(t, "poll is paused\n", do("pause poll"))
	assert.Regexp(t, `(?m)^ending +@daily +UTC +jobs +active +0 +in .*\npoll +@every 90s +Asia/Kolkata +jobs +paused +0 of 8 `, do("list"))
	assert.Contains(t, do("resume poll"), "runs next at 2090-01-02 14:30:07+05:30")
	page, err := wire.DecodeSchedulePage([]byte(do("list --limit 1 --json")))
	require.NoError(t, err)
	assert.Len(t, page.Schedules, 1)
	assert.Regexp(t, `^NAME.*\npoll .*\n$`, do("list", "--cursor", page.NextCursor))

	assert.Regexp(t, "topic +jobs", do("run poll"))
	node.stdout.await(t, "delivered .* to jobs.*: go")
	assert.Equal(t, "poll is deleted\n", do("delete poll"))
	assert.Contains(t, node.fails(t, exitFailed, "schedule", "get", "poll"), "not found")

	do("put busy --topic jobs --body go --start 2090-01-01T00:00:00Z", "--cron", "@every 1s")
	assert.Contains(t, node.fails(t, exitUsage, "schedule", "next", "busy", "--after", "2091-01-01T00:00:00Z"), "give a nearer time")
}

func TestTheRunsOfASpecNeedNoNode(t *testing.T) {
	t.Parallel()
	sh := nobody(t)
	next := strings.Fields("schedule next --timezone America/New_York --after 2027-03-13T12:00:00Z --count 2")
	assert.Regexp(t, `^Sun  2027-03-14 03:00:00-04:00  EDT .*\nMon  2027-03-15 02:30:00-04:00  EDT .*\n$`, sh.ok(t, append(next, "30 2 * * *")...))
	assert.JSONEq(t, `{"next":["2027-03-14T05:00:00Z","2027-03-15T04:00:00Z"]}`, sh.ok(t, append(next, "--cron", "@daily", "--json")...))
	assert.Contains(t, sh.ok(t, "schedule", "next", "@yearly", "--count", "400"), "over 100 years away")
	for _, name := range []string{"nightly", "2030", "send the weekly sales report", "1 a day"} {
		assert.Contains(t, sh.fails(t, exitFailed, "schedule", "next", name), "nothing answers")
	}
}

func TestWrongUsageOfScheduleSaysTheFix(t *testing.T) {
	t.Parallel()
	sh := nobody(t)
	for args, want := range map[string]string{
		"put,s,--topic,t":             "say when: --cron",
		"put,s,--cron,@daily":         "say where to: --topic",
		"put,s,--max-runs,0":          "from 1 to",
		"put,s,--end,2030-01-02":      "no offset",
		"next":                        "give a schedule's name, or a spec",
		"next,0,9,a,b":                "in quotes",
		"next,s,--cron,@daily":        "keep one",
		"next,s,--timezone,UTC":       "has its own zone",
		"next,* * * *":                "cron: ",
		"next,0 0 31 2 *":             "cron: ",
		"next,@daily,--timezone,Mars": "timezone: ",
	} {
		assert.Contains(t, sh.fails(t, exitUsage, strings.Split("schedule,"+args, ",")...), want, args)
	}
}
