package durability

import (
	"io"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/redisstore/connect"
)

// viewOf returns what one of the sentinels, named by letters, says when all is well but for the changes.
func viewOf(self rune, all string, changes map[string]string) connect.SentinelView {
	view := connect.SentinelView{Master: map[string]string{"runid": "m", "flags": "master", "last-ok-ping-reply": "300", "config-epoch": "4"}}
	maps.Copy(view.Master, changes)
	for _, peer := range strings.ReplaceAll(all, string(self), "") {
		view.Peers = append(view.Peers, map[string]string{"runid": string(peer), "flags": "sentinel", "last-ok-ping-reply": changes["peers silent for"]})
	}
	return view
}

func TestWhatTheSentinelsProve(t *testing.T) {
	type changes = map[string]string
	a, b, down := viewOf('a', "abc", nil), viewOf('b', "abc", nil), connect.SentinelView{Err: io.EOF}
	isolated := viewOf('a', "abc", changes{"peers silent for": "9000"})
	witnessed := masterCheck{isMaster: true, witnessed: true}
	for name, c := range map[string]struct {
		views []connect.SentinelView
		want  masterCheck
	}{
		"two of three":                    {[]connect.SentinelView{a, b, down}, witnessed},
		"one of two":                      {[]connect.SentinelView{viewOf('a', "ab", nil), down}, witnessed},
		"one is stale":                    {[]connect.SentinelView{a, b, viewOf('c', "abc", changes{"runid": "old", "config-epoch": "3"})}, witnessed},
		"one, in touch with the rest":     {[]connect.SentinelView{a, down, down}, masterCheck{isMaster: true}},
		"one, cut off with the master":    {[]connect.SentinelView{isolated, down, down}, masterCheck{}},
		"the same one at two addresses":   {[]connect.SentinelView{isolated, isolated, down}, masterCheck{}},
		"none":                            {[]connect.SentinelView{down, down, down}, masterCheck{}},
		"the others haven't heard of it":  {[]connect.SentinelView{a, viewOf('b', "abc", changes{"last-ok-ping-reply": "9000"}), down}, masterCheck{}},
		"one has begun a forced failover": {[]connect.SentinelView{a, b, viewOf('c', "abc", changes{"flags": "master,failover_in_progress"})}, masterCheck{}},
		"one knows of a successor":        {[]connect.SentinelView{a, b, viewOf('c', "abc", changes{"runid": "new", "config-epoch": "5"})}, masterCheck{}},
	} {
		assert.Equal(t, c.want, judgeSentinels(c.views, "m", 2*time.Second), name)
	}
}

func TestWhatAClusterProves(t *testing.T) {
	const nodes = "a 127.0.0.1:1@11 master - 0 99000 1 connected 0-5460\n" +
		"b 127.0.0.1:2@12 master - 0 99001 2 connected 5461-10922\n" +
		"c 127.0.0.1:3@13 master - 0 99002 3 connected 10923-16383\n" +
		"r 127.0.0.1:4@14 slave a 90000 89000 1 connected\n"
	view := func(port string, changes ...string) clusterView {
		text := strings.Replace(strings.NewReplacer(changes...).Replace(nodes), port+" ", port+" myself,", 1)
		return parseClusterView(text, time.UnixMilli(100_000))
	}
	judge := func(witnesses ...clusterView) masterCheck { return judgeCluster(view("@11"), witnesses, 2*time.Second) }

	assert.Equal(t, masterCheck{isMaster: true, witnessed: true}, judge(view("@12")))
	assert.Equal(t, 1, judge(view("@12", "90000 89000", "0 99000")).replicasUp)
	assert.False(t, judge(view("@11")).isMaster, "only its own word")
	assert.False(t, judge(view("@12", "0 99000", "0 91000")).isMaster, "not heard from")
	assert.False(t, judge(view("@12", "@11 master", "@11 master,fail?")).isMaster, "suspected")
	assert.False(t, judge(view("@12"), view("@13", " 0-5460", "")).isMaster, "another has its slots")
}
