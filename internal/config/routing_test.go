package config_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/dispatch/webhook"
	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/destination"
	"github.com/delayd/delayd/internal/mirror"
	"github.com/delayd/delayd/topology"
)

const routedFile = `redis: redis://h
clusters:
  hz: {name-servers: [a:9876, b:9876], room: hz}
  Sh:
    name-servers: c:9876
    timeout: 2s
webhooks:
  mailer: {url: "http://h/due", concurrency: 3}
topology:
  brokers: {Sh/broker-a: sh2}
  regions:
    east: [hz, sh2]
routes:
  - topics: ["mail-*"]
    to: mailer
  - topics: [payments]
    to: [Sh, hz]
    selector: [rendezvous, random, machine-room]
    rooms: [hz]
    locality: region-first
    balance: listed
    on-failure: move
    max-wait: 1m
  - topics: "*"
    to: hz
mirrors:
  - {group: later, from: a, to: b, delay: 30s, cluster: hz}
  - {group: latest, from: b, to: c, delay: 6h, cluster: hz, from-start: true, buffer: 10}
`

// describe shows each route's settings, in a line.
func describe(routing config.Routing) (routes []string) {
	for _, r := range routing.Routes {
		routes = append(routes, fmt.Sprintln(r.Topics, r.To, r.RocketMQ.Selectors.KeyedName, r.RocketMQ.Selectors.UnkeyedName, r.RocketMQ.Rooms, r.RocketMQ.Locality, r.RocketMQ.Listed, r.RocketMQ.Move, r.RocketMQ.MaxWait))
	}
	return routes
}

// printed is the output of --print-config, without the sources.
func printed(t *testing.T, file string, args ...string) string {
	t.Helper()
	settings, flags, err := load(t, file, nil, args...)
	require.NoError(t, err)
	require.NoError(t, settings.ValidateServe())
	var out strings.Builder
	require.NoError(t, settings.Print(&out, flags))
	return regexp.MustCompile(` # .*`).ReplaceAllString(out.String(), "")
}

func TestTheSectionsAreReadAndTakeTheirDefaultsFromTheSettings(t *testing.T) {
	settings, _, err := load(t, routedFile, nil, "--webhook-timeout=7s")
	require.NoError(t, err)
	require.NoError(t, settings.ValidateServe())
	routing := settings.Routing()
	read := map[string]destination.Settings{}
	for _, entry := range routing.Destinations {
		read[entry.Name] = entry.Settings
	}
	assert.Equal(t, map[string]destination.Settings{
		"hz":     &destination.RocketMQ{NameServers: []string{"a:9876", "b:9876"}, Room: "hz", Timeout: 5 * time.Second},
		"Sh":     &destination.RocketMQ{NameServers: []string{"c:9876"}, Timeout: 2 * time.Second},
		"mailer": &destination.Webhook{Options: webhook.Options{URL: "http://h/due", Timeout: 7 * time.Second, Concurrency: 3}},
	}, read)
	assert.Equal(t, topology.Topology{
		Brokers: map[string]string{"Sh/broker-a": "sh2"}, Regions: map[string]string{"hz": "east", "sh2": "east"},
	}, routing.Topology)
	assert.Equal(t, []string{
		"[mail-*] [mailer] hash round-robin [] 0 false false 10m0s\n",
		"[payments] [Sh hz] rendezvous random [hz] 1 true true 1m0s\n",
		"[*] [hz] hash round-robin [] 0 false false 10m0s\n",
	}, describe(routing))
	assert.Equal(t, mirror.Settings{Group: "latest", From: "b", To: "c", Delay: 6 * time.Hour, FromStart: true, Buffer: 10}, routing.Mirrors[1].Settings)
}

func TestSectionsAsPeopleSaveThemGiveTheSameRoutes(t *testing.T) {
	want := printed(t, routedFile)
	for _, change := range [][]string{
		{"\n", "\r\n"},
		{"\n", " \n\n"},
		{"name-servers", "Name_Servers", "routes", "ROUTES"},
		{"region-first", "Region_First", "rendezvous", "RENDEZVOUS", "machine-room", "machine_room", "move", "Move"},
		{"[Sh, hz]", "Sh, hz"},
		{"[hz, sh2]", "\n      - sh2\n      - hz"},
		{"1m", "PT1M", "true", "True"},
	} {
		assert.Equal(t, want, printed(t, strings.NewReplacer(change...).Replace(routedFile)), "%q", change)
	}
}

func TestPrintedSectionsReadBackAndHideSecrets(t *testing.T) {
	file := printed(t, strings.Replace(routedFile, `/due"`, `"`, 1))
	assert.Equal(t, file, printed(t, file))
	assert.NotContains(t, printed(t, strings.Replace(routedFile, `/due"`, `/hunter2", secret: hunter2A`, 1)), "hunter2")
}

func TestTheFlagsDestinationsTakeWhatTheRoutesLeave(t *testing.T) {
	for file, want := range map[string]string{
		"routes: [{topics: a, selector: rendezvous}]":                        "[a] [rocketmq];[*] [rocketmq];",
		"routes: [{topics: a, to: webhook}]\nwebhook: http://h":              "[a] [webhook];[*] [rocketmq];",
		"routes: [{topics: a, to: x}]\nclusters: {x: {name-servers: 'h:2'}}": "[a] [x];[*] [rocketmq];",
	} {
		settings, _, err := load(t, file, nil, "--redis=redis://h", "--rocketmq=h:1")
		require.NoError(t, err)
		require.NoError(t, settings.ValidateServe())
		var got []byte
		for _, route := range settings.Routing().Routes {
			got = fmt.Appendf(got, "%v %v;", route.Topics, route.To)
		}
		assert.Equal(t, want, string(got))
	}
}

func TestAFaultInASectionIsRefusedWithItsLineAndNoSecret(t *testing.T) {
	for _, test := range []struct{ old, with, want string }{
		{"name-servers: c:9876", "room: sh", "line 4: Sh: the key name-servers is missing"},
		{"name-servers: c:9876", "name-server: c:9876", "line 5: unknown key \"name-server\"; did you mean name-servers?"},
		{"c:9876", "c", "line 5: name-servers: \"c\" is not a RocketMQ name server's address"},
		{"  Sh:", "  hz:", "line 4: hz is already set on line 3"},
		{"  Sh:", "  https://u:hunter2@h:", "line 4: a destination goes by a name"},
		{"  mailer: {", "  hz: {", "line 8: hz is already a name on line 3"},
		{"http://h/due", "http://u:hunter2@h:port", "line 8: url: the webhook URL is not valid"},
		{"concurrency: 3", "secret:hunter2", "line 8: something within { } is not `key: value`"},
		{"Sh/broker-a", "sh/broker-a", "line 10: sh/broker-a: no cluster is named \"sh\"; did you mean Sh?"},
		{"east: [hz, sh2]", "east: [hz]\n    west: [hz]", "line 13: west: the room \"hz\" is already in the region east"},
		{"east: [hz, sh2]", "east: [hz sh2]", "line 12: east: \"hz sh2\" has a space; put a comma between rooms"},
		{"east:", strings.Repeat("东", 256) + ":", "line 12: a broker or region goes by a name of 1 to 255 characters"},
		{"east: [hz, sh2]", "hz: east", "line 12: hz is a room; write each region and then its rooms"},
		{"to: mailer", "to: mailr", "line 15: to: no destination is named \"mailr\"; did you mean mailer?"},
		{"to: mailer", "to: [mailer, hz]", "line 15: to: mailer is a webhook, which can't share a route"},
		{"to: mailer", "to: mailer\n    selector: hash", "line 16: selector is for RocketMQ"},
		{"to: mailer", "to: hz", "line 8: no route uses mailer"},
		{"    to: mailer\n", "", "line 14: this route has no `to`"},
		{"[Sh, hz]", "[Sh, Sh]", "line 17: to: \"Sh\" is listed twice"},
		{"random", "hash", "line 18: selector: rendezvous and hash both choose"},
		{"random", "sticky", "line 18: selector: there is no selector \"sticky\""},
		{"    rooms: [hz]\n", "", "line 18: selector: machine-room needs its rooms"},
		{", machine-room", "", "line 19: rooms is for the selector machine-room"},
		{"region-first", "nearest", "line 20: locality: \"nearest\" is not a choice; use one of: all, region-first, room-first"},
		{"max-wait: 1m", "max-wait: 60", "line 23: max-wait: "},
		{"[payments]", "[mail-daily, mail-x*]", "line 16: no topic can reach this route, because the first match wins; move it above the route on line 14"},
		{"[payments]", "[]", "line 16: topics: the list is empty"},
		{"routes:\n", "routes:\n" + strings.Repeat("  - topics: a\n", 256), "line 13: routes: it has 259 entries; the limit is 256"},
		{", delay: 30s", "", "line 27: mirror 1: the key delay is missing"},
		{"30s, cluster: hz", "30s", "line 27: this mirror has no `cluster`; name one of: hz, Sh"},
		{"30s, cluster: hz", "30s, cluster: mailer", "line 27: cluster: no cluster is named \"mailer\""},
		{"latest", "later", "line 28: the mirror on line 27 has the group later too"},
		{"to: c,", "to: a,", "line 27: what goes to b comes back to a"},
		{"  hz: {", "  hz: &base {", "line 3: hz: YAML's anchors and aliases are not read"},
		{"redis://h\n", "redis://h\nrocketmq: h:1\n", "no topic is left for --rocketmq"},
	} {
		settings, _, err := load(t, strings.Replace(routedFile, test.old, test.with, 1), nil)
		if err == nil {
			err = settings.ValidateServe()
		}
		if assert.ErrorContains(t, err, test.want) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestAWebhooksOwnAutoOutranksTheFlagsConcurrency(t *testing.T) {
	file := strings.Replace(routedFile, "concurrency: 3", "concurrency: auto", 1)
	assert.Contains(t, printed(t, file, "--webhook-concurrency=5"), "    concurrency: auto\n")
}
