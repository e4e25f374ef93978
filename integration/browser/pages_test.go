//go:build integration

package browser

import (
	"context"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/rocketmq/devbroker"
	"github.com/delayd/delayd/internal/testing/servers"
)

var screenshots = flag.String("screenshots", "", "save a picture of every page in this `folder`")

// A view is a page's URL, perhaps a button to click there, and what the page then shows on an empty site and on a busy one.
type view struct{ name, place, button, whenEmpty, whenBusy string }

var views = []view{
	{"overview", "#/", "", "What falls due is charted here", "Peak"},
	{"overview-day", "#/?span=day", "", "", "A bar is 15 min"},
	{"overview-month", "#/?span=month", "", "", "A bar is 6 h"},
	{"messages", "#/messages", "", "No messages are waiting", "Next page"},
	{"search", "#/messages?search=4711&created_after=2020-01-01T00:00:00Z", "", "No live message matches", "and no more"},
	{"bulk-cancel", "#/messages?topic=coupon-expiry&state=scheduled", "Cancel all matches…", "There is nothing to cancel", "The dry run found"},
	{"message", "#/message?id=close-4711", "", "No message has this id", "Falls due"},
	{"message-dead", "#/message?id=hook-0", "", "", "Dead letter: refused"},
	{"reschedule", "#/message?id=close-4711", "Reschedule", "", "gets a new due time"},
	{"topics", "#/topics", "", "No topic has messages", "Limit 200/s"},
	{"dead", "#/dead", "", "No dead letters", "By reason"},
	{"schedules", "#/schedules", "", "No schedules", "daily-report"},
	{"schedule", "#/schedule?name=daily-report", "", "No schedule has this name", "Next runs"},
	{"cluster", "#/cluster", "", "No broker is in use yet", "broker-a"},
	{"send", "#/send", "More fields", "Properties", ""},
	{"unknown", "#/nowhere", "", "No such page", ""},
}

func TestEveryPageOfAnEmptySiteSaysWhatToDo(t *testing.T) {
	s := newSite(t)
	s.awaitAnswer("/v1/cluster", `"unowned_shards":[]`)
	tour(s.open(""), "empty", func(v view) string { return v.whenEmpty })
}

func TestEveryPageOfABusySiteFitsAPhone(t *testing.T) {
	s := newSite(t, "rocketmq: "+startBroker(t.Context(), t), "webhook-topics: [partner-*]", "room: hz")
	second := servers.StartNode(t, s.node.Flags...)
	fillShop(s)
	s.awaitAnswer("/v1/cluster", second.Addr)
	s.awaitAnswer("/v1/cluster", "broker-a")
	if *screenshots != "" {
		trade(s)
	}
	tour(s.open(""), "busy", func(v view) string { return v.whenBusy })
}

func tour(b *tab, site string, expected func(view) string) {
	for _, v := range views {
		if expected(v) == "" {
			continue
		}
		b.visit(v.place)
		if v.button != "" {
			b.click(v.button)
		}
		b.see(expected(v))
		b.seeNo("Loading…")
		b.seeNo("Searching")
		b.inspect(site + "-" + v.name)
	}
}

// inspect checks what must hold of any page, and takes its pictures if they are wanted.
func (b *tab) inspect(name string) {
	b.t.Helper()
	assert.Empty(b.t, eval[[]string](b, "probe.nameless()"), "%s has controls with no name", name)
	assert.NotRegexp(b.t, `undefined|NaN|\[object`, b.text(), name)
	for _, screen := range []struct {
		name, scheme string
		width        int64
	}{{"phone", "light", 360}, {"tablet", "light", 1000}, {"dark", "dark", 1280}, {"light", "light", 1280}} {
		b.do(chromedp.EmulateViewport(screen.width, 800))
		assert.Zero(b.t, eval[int](b, `Math.max(...[document.documentElement, ...document.querySelectorAll('dialog')].map((e) => e.scrollWidth - e.clientWidth))`),
			"%s scrolls sideways at %d pixels", name, screen.width)
		b.prefer(screen.scheme)
		assert.Empty(b.t, eval[[]string](b, "probe.faint()"), "%s has text with too little contrast in %s", name, screen.scheme)
		if *screenshots != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			require.NoError(b.t, err)
			require.NoError(b.t, os.MkdirAll(*screenshots, 0o750))
			require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+screen.name+".png"), picture, 0o600))
		}
	}
}

func (b *tab) prefer(scheme string) {
	b.t.Helper()
	command(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
}

// startBroker returns the address of a name server and broker, which serve until ctx ends.
func startBroker(ctx context.Context, t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	served := make(chan error, 1)
	go func() { served <- devbroker.New(devbroker.Options{Name: "broker-a"}).Serve(ctx, listener) }()
	t.Cleanup(func() { assert.NoError(t, <-served) })
	return listener.Addr().String()
}

// fillShop gives the site a shop's backlog, with a burst ahead and a partner whose webhook fails.
func fillShop(s *site) {
	scale := 100
	if *screenshots != "" {
		scale = 4000
	}
	random := rand.New(rand.NewPCG(1, 2))
	spread := func(topic, prefix string, count int, minutes func() float64) {
		messages := make([]string, count)
		for i := range messages {
			messages[i] = fmt.Sprintf(`{"topic":%q,"id":"%s-%d","order_key":"customer-%d","body":"{}","delay_ms":%d}`,
				topic, prefix, 100000+i, random.IntN(90000), int(60_000*math.Abs(minutes())))
		}
		s.submit(messages...)
	}
	spread("order-timeouts", "close", 6*scale, func() float64 { return 30 * random.Float64() })
	spread("payment-retries", "pay", 3*scale, func() float64 { return 45 * random.ExpFloat64() })
	spread("coupon-expiry", "coupon", 3*scale, func() float64 { return 42 + 1.3*random.NormFloat64() })
	spread("delivery-reminders", "remind", 9*scale, func() float64 { return 24 * 60 * (math.Floor(6*random.ExpFloat64()) + 0.5 + 0.15*random.NormFloat64()) })
	s.submit(numbered(37, `{"topic":"partner-hooks","id":"hook-%d","body":"422 shipment is already closed","delay":"0"}`)...)
	s.submit(numbered(5, fmt.Sprintf(`{"topic":"partner-hooks","id":"quote-%%d","body":"{}","at_ms":%d,"ttl":"1m"}`, time.Now().Add(-2*time.Hour).UnixMilli()))...)
	s.submit(
		`{"topic":"order-timeouts","body":"{}","delay":"0"}`,
		`{"topic":"order-timeouts","id":"close-4711","order_key":"customer-88","tag":"unpaid","keys":["4711"],"ttl":"1h","delay":"27m",
		  "properties":{"source":"checkout"},"body":{"order":4711,"customer":9007199254740993,"items":[{"sku":"A-100","count":2}],"note":"Leave it at the door"}}`)
	s.call("PUT /v1/topics/coupon-expiry/limit", `{"per_second":200}`)
	s.call("POST /v1/topics/newsletter/pause", "")
	s.call("PUT /v1/schedules/daily-report", `{"cron":"0 9 * * mon-fri","timezone":"Europe/Berlin","message":{"topic":"reports","body":{"report":"sales"}}}`)
	s.call("PUT /v1/schedules/heartbeat", `{"cron":"@every 5s","message":{"topic":"pings","body":"alive"}}`)
	s.call("PUT /v1/schedules/monthly-invoices", `{"cron":"0 3 1 * *","timezone":"Asia/Shanghai","message":{"topic":"billing","body":"run"}}`)
	s.call("POST /v1/schedules/monthly-invoices/pause", "")
	s.awaitDead(42)
}

// trade submits at a steady pace, until fillShop's burst has left the window that the rates are measured over.
func trade(s *site) {
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for range 450 {
		<-ticker.C
		s.submit(numbered(3, `{"topic":"delivery-reminders","body":"{}","delay":"2%dh"}`)...)
	}
}
