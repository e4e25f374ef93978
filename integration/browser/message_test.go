//go:build integration

package browser

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/testing/servers"
)

func (b *tab) payload() string {
	b.t.Helper()
	b.await("document.querySelector('pre')")
	return eval[string](b, "document.querySelector('pre').textContent")
}

func TestAMessageIsRescheduledSentOrCancelledOnlyOnceConfirmed(t *testing.T) {
	s := newSite(t)
	s.submit(numbered(2, `{"topic":"orders","id":"m%[1]d","body":"payload %[1]d","delay":"1h"}`)...)
	b := s.open("#/message?id=m0")

	b.click("Cancel")
	b.focusIsOn("Back")
	b.press(kb.Enter)
	b.focusIsOn("Cancel")
	b.click("Send now")
	b.see("can’t be called back")
	b.press(kb.Escape)
	b.focusIsOn("Send now")
	assert.Equal(t, counts{Scheduled: 2}, s.counts())

	b.click("Reschedule")
	b.fill("Delay", "90")
	b.press(kb.Enter)
	b.see("That can’t be accepted")
	b.choose("When", "at")
	b.choose("Time", "2040-01-02T09:00")
	b.click("Reschedule")
	b.see("Falls due 2040-01-02 09:00:00")
	assert.Contains(t, s.call("GET /v1/messages/m0", ""), "2040-01-02T01:00:00", "the tab is eight hours ahead of UTC")

	b.confirm("Send now", "Send now")
	s.awaitDelivery("payload 0")
	b.seeAfterPolls("This is a receipt")
	b.see("Delivered")
	b.inspect("message-receipt")

	b.visit("#/message?id=m1")
	b.confirm("Cancel", "Cancel the message")
	b.see("This is a receipt")
	assert.Contains(t, s.call("GET /v1/messages/m1", ""), `"state":"cancelled"`)
}

func TestACancelThatComesTooLateSaysSo(t *testing.T) {
	s := newSite(t)
	s.submit(`{"topic":"orders","id":"m","body":"hello","delay":"1h"}`)
	b := s.open("#/message?id=m")
	b.click("Cancel")
	s.call("PATCH /v1/messages/m", `{"delay":"0"}`)
	s.awaitDelivery("hello")
	b.click("Cancel the message")
	b.see("It is too late")
	assert.NotContains(t, b.text(), "It was not sent")
}

func TestAMessageThatMayHaveBeenSentCanOnlyBeGivenUp(t *testing.T) {
	s := newSite(t)
	s.submit(`{"topic":"orders","id":"m","body":"504 upstream timed out","delay":"0"}`)
	s.awaitAnswer("/v1/messages/m", "next_attempt_at")
	b := s.open("#/message?id=m")
	b.see("Retrying", "It failed", "504", "It may have been sent", "Next attempt")
	assert.NotContains(t, b.text(), "Send now")
	b.inspect("message-retrying")
	b.confirm("Give up", "Give up")
	b.see("This is a receipt")
	assert.NotContains(t, b.text(), "It was not sent")
}

func TestAnyIdCanBeFoundAndCancelled(t *testing.T) {
	s := newSite(t)
	b := s.open("")
	for _, id := range []string{"a/b", "50%", "a{b}c", "订单 7", "a+b?c=d&e#f", "../stats", "%2e%2e", "cancel", strings.Repeat("w", 128)} {
		s.submit(fmt.Sprintf(`{"topic":"orders","id":%[1]s,"order_key":%[1]s,"body":"x","delay":"1h"}`, quote(id)))
		b.fill("Find a message", id)
		b.press(kb.Enter)
		b.see("exactly this id "+id, "1 message, and no more")
		b.click(id)
		b.confirm("Cancel", "Cancel the message")
		assert.Zero(t, s.counts(), id)
	}
	b.visit("#/message?id=..")
	b.see("No message has this id")
}

func TestAnAmbiguousIdOffersEachOrderKey(t *testing.T) {
	s := newSite(t)
	s.submit(numbered(2, `{"topic":"orders","id":"close","order_key":"shop-%[1]d","body":"for shop %[1]d","delay":"1%[1]dh"}`)...)
	s.submit(`{"topic":"orders","id":"closer","body":"x","delay":"1h"}`)
	b := s.open("#/message?id=close")
	b.see("Several messages have this id", "2 messages, and no more")
	b.inspect("message-ambiguous")
	b.click("close")
	assert.Equal(t, "for shop 1", b.payload())
	b.confirm("Cancel", "Cancel the message")
	assert.Contains(t, s.call("GET /v1/messages/close?order_key=shop-0", ""), `"state":"scheduled"`)
	assert.Contains(t, s.call("GET /v1/messages/close?order_key=shop-1", ""), `"state":"cancelled"`)
}

func TestAnIdOnTwoTopicsNeverShowsOrChangesTheWrongOne(t *testing.T) {
	s := newSite(t)
	s.submit(`{"topic":"remind","id":"4711","body":"reminder","delay":"1h"}`)
	b := s.open("#/message?id=4711")
	assert.Equal(t, "reminder", b.payload())

	s.submit(`{"topic":"close","id":"4711","body":"closing","delay":"2h"}`)
	b.click("Cancel")
	b.see("4711 on remind will never be delivered")
	b.click("Cancel the message")
	b.see("This is a receipt")
	b.reload()
	b.see("This is a receipt")
	assert.Contains(t, s.call("GET /v1/messages/4711?topic=close", ""), `"state":"scheduled"`)

	s.call("PUT /v1/messages/4711", `{"topic":"remind","body":"reminder","delay":"1h"}`)
	b.visit("#/messages?search=4711&topic=close")
	b.see("exactly this id 4711 Scheduled on close")
	b.visit("#/messages?search=4711")
	b.see("Several messages have exactly this id")
	b.click("Choose one")
	b.see("Several messages have this id", "2 messages, and no more")
	b.click("4711")
	assert.Equal(t, "closing", b.payload())
}

func TestAPayloadIsShownAsItWasWritten(t *testing.T) {
	const written = `{"z":12345678901234567890123,"2":[1.10,{}],"1":"a,\"{b}\\","z":1e400}`
	s := newSite(t)
	s.submit(`{"topic":"t","id":"json","delay":"1h","body":`+written+`}`, `{"topic":"t","id":"binary","delay":"1h","body_base64":"/wBoaQ=="}`)
	b := s.open("#/message?id=json")
	//nolint:testifylint // Equal as JSON is not enough.
	assert.Equal(t, `{
  "z": 12345678901234567890123,
  "2": [
    1.10,
    {}
  ],
  "1": "a,\"{b}\\",
  "z": 1e400
}`, b.payload())
	b.click("Text")
	b.reload()
	assert.Equal(t, written, b.payload(), "the view is in the URL") //nolint:testifylint // Equal as JSON is not enough.

	b.visit("#/message?id=binary")
	assert.Regexp(t, `^0000  ff 00 68 69 +\.\.hi$`, b.payload())
}

func TestOnlyTheStartOfAHugePayloadIsDrawn(t *testing.T) {
	s := newSite(t)
	huge := strings.Repeat("[", 5000) + strings.Repeat("1,", 2_000_000) + "1" + strings.Repeat("]", 5000)
	s.submit(`{"topic":"t","id":"huge","delay":"1h","body":"` + huge + `"}`)
	b := s.open("#/message?id=huge")
	for _, view := range []string{"JSON", "Text", "Hex"} {
		b.click(view)
		b.see("3.8 MiB", "This is only its start")
		assert.Less(t, len(b.payload()), 70_000, view)
	}
	folder := t.TempDir()
	command(b, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: folder})
	b.click("Download")
	servers.WaitFor(t, "the whole payload in a file", func() bool {
		saved, _ := os.ReadFile(filepath.Join(folder, "payload.bin"))
		return string(saved) == huge
	})
}

func TestUsersTextStaysText(t *testing.T) {
	const markup = `<img src=x onerror=alert(1)>`
	s := newSite(t)
	s.submit(fmt.Sprintf(`{"topic":"constructor","id":%[1]q,"order_key":%[1]q,"tag":%[1]q,"room":%[1]q,"keys":["<b>k</b>"],
		"properties":{%[1]q:"\u202egnp.exe","long":%[2]q},"body":"422 %[1]s\u001b[31m\u0000","delay":"0"}`, markup, strings.Repeat("w", 2000)))
	s.call("PUT /v1/schedules/"+url.PathEscape(markup), `{"cron":"@daily","message":{"topic":"__proto__","body":"<script>alert(1)</script>"}}`)
	s.awaitDead(1)
	b := s.open("")
	b.see("constructor On time")
	named := url.QueryEscape(markup)
	for i, place := range []string{"#/messages?search=" + named, "#/dead", "#/schedules", "#/schedule?name=" + named, "#/topics?name=" + named, "#/message?id=" + named} {
		b.visit(place)
		b.see(markup)
		b.seeNo("Loading…")
		assert.Zero(t, eval[int](b, "document.querySelectorAll('main :is(img, b, script)').length"), place)
		b.inspect(fmt.Sprint("markup-", i))
	}
	b.see("‹U+202E›gnp.exe", "‹U+001B›[31m‹U+0000›")
}

func TestTheFormSendsExactlyWhatWasTyped(t *testing.T) {
	const typed = `{"z": 12345678901234567890123,  "1": "订单"}`
	s := newSite(t)
	b := s.open("#/send?topic=orders")
	b.choose("Format", "json")
	b.fill("Payload", typed[1:])
	b.click("Send the message")
	b.see("the payload is not JSON")
	b.focusIsOn("Payload")

	b.fill("Payload", typed)
	b.fill("Delay", "5")
	b.click("More fields")
	b.fill("Id", "test/1")
	b.fill("Keys", " a  b ")
	b.fill("Flag", "-7")
	b.fill("Properties", "query=a=b\n")
	b.click("Send the message")
	b.focusIsOn("Delay")
	b.inspect("send-refused")

	b.fill("Delay", "1h")
	b.press(kb.Enter)
	b.see("Accepted, and due at")
	stored := s.call("GET /v1/messages/test%2F1", "")
	assert.Contains(t, stored, `"keys":["a","b"]`)
	assert.Contains(t, stored, `"properties":{"query":"a=b"},"flag":-7`)
	b.click("Send the message")
	b.see("That id is already known")
	b.click("test/1")
	b.see("Flag -7")
	b.confirm("Send now", "Send now")
	s.awaitDelivery(typed)

	b.visit("#/send?topic=orders")
	b.choose("Format", "base64")
	b.fill("Payload", "/wBo\naQ==")
	b.fill("Delay", "0")
	b.press(kb.Enter)
	s.awaitDelivery("\xff\x00hi")
}
