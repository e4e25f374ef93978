//go:build integration

package browser

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

// patience is how long a page may take on a machine under load.
const patience = time.Minute

//go:embed probe.js
var probe string

// A tab acts as a person would: it finds things by their labels, and uses real clicks and keys.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// openTab shows a page, such as "#/topics". Any exception, violation of the
// content security policy or use of the page's console fails the test.
func openTab(t *testing.T, base, place string) *tab {
	t.Helper()
	browser, err := chromium()
	require.NoError(t, err)
	ctx, closeTab := chromedp.NewContext(browser, chromedp.WithNewWindow(true))
	t.Cleanup(closeTab)
	b := &tab{t: t, ctx: ctx}
	require.NoError(t, chromedp.Listen(ctx, func(event any) {
		if complaint := complaintIn(event); complaint != "" && t.Context().Err() == nil {
			t.Errorf("the browser complains: %s", complaint)
		}
	}))
	command(b, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: probe})
	command(b, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	command(b, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Shanghai"})
	b.do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(base+"/"+place))
	return b
}

func complaintIn(event any) string {
	switch event := event.(type) {
	case *runtime.EventExceptionThrown:
		return fmt.Sprint(event.ExceptionDetails.Text, " ", event.ExceptionDetails.Exception.Description)
	case *runtime.EventConsoleAPICalled:
		return fmt.Sprint("a call of console.", event.Type)
	case *log.EventEntryAdded:
		// The browser also logs the API's refusals and a stopped node, which pages handle, and tips such as on password fields.
		entry := event.Entry
		handled := entry.Source == "network" && (strings.Contains(entry.URL, "/v1/") || strings.Contains(entry.Text, "ERR_CONNECTION"))
		if !handled && entry.Level != "verbose" {
			return entry.Text + " " + entry.URL
		}
	}
	return ""
}

func command[P, R any](b *tab, command cdp.Command[P, R], params P) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, command, params)
	require.NoError(b.t, err)
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

// script puts each value in the place of a %s, as JSON.
func script(format string, values ...string) string {
	quoted := make([]any, len(values))
	for i, value := range values {
		quoted[i] = quote(value)
	}
	return fmt.Sprintf(format, quoted...)
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // Any string can be.
	return string(quoted)
}

func eval[T any](b *tab, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	require.NoError(b.t, err, expression)
	return value
}

func (b *tab) run(statements string) {
	b.t.Helper()
	eval[bool](b, "{"+statements+"}; true")
}

// await waits until the expression is truthy. It may fail meanwhile, as during a reload.
func (b *tab) await(expression string) {
	b.t.Helper()
	for giveUp := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		met, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		if met {
			return
		}
		if time.Now().After(giveUp) {
			b.t.Fatalf("gave up waiting for %s (%v) at %s, which says:\n%.3000s", expression, err, b.place(), b.text())
		}
	}
}

func (b *tab) text() string   { return eval[string](b, "probe.text()") }
func (b *tab) place() string  { return eval[string](b, "location.hash") }
func (b *tab) rows() []string { return eval[[]string](b, "probe.rows()") }

// see waits until the page shows each text. Any run of white space is one space.
func (b *tab) see(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.await(script("probe.text().includes(%s)", text))
	}
}

func (b *tab) seeNo(text string) {
	b.t.Helper()
	b.await(script("!probe.text().includes(%s)", text))
}

// seeAfterPolls is see for what only a later poll brings.
func (b *tab) seeAfterPolls(text string) {
	b.t.Helper()
	b.await(script("probe.text().includes(%s) || probe.hurry()", text))
}

func (b *tab) seeNoAfterPolls(text string) {
	b.t.Helper()
	b.await(script("!probe.text().includes(%s) || probe.hurry()", text))
}

func (b *tab) focusIsOn(name string) {
	b.t.Helper()
	b.await(script("probe.focused() === %s", name))
}

// visit goes to a page as a link would, and returns once the last page has gone.
func (b *tab) visit(place string) {
	b.t.Helper()
	eval[bool](b, script(`new Promise((shown) => {
		addEventListener('hashchange', () => shown(true), {once: true});
		if (new URL(%[1]s, location).href === location.href) dispatchEvent(new Event('hashchange'));
		else location.hash = %[1]s;
	})`, place))
}

func (b *tab) reload() {
	b.t.Helper()
	b.do(chromedp.Reload())
}

// click clicks the last link or button with this name, once no answer is on its way that could move it.
func (b *tab) click(name string) {
	b.t.Helper()
	b.clickAt(script("probe.settled() && probe.centreOf(%s)", name))
}

// clickWhileBusy is click for a page whose call is held at a gate.
func (b *tab) clickWhileBusy(name string) {
	b.t.Helper()
	b.clickAt(script("probe.centreOf(%s)", name))
}

func (b *tab) clickAt(point string) {
	b.t.Helper()
	b.await("window.centre = " + point)
	centre := eval[[]float64](b, "centre")
	b.do(chromedp.MouseClickXY(centre[0], centre[1]))
}

// confirm clicks a button that opens a dialog, and then the dialog's own, and waits until that has worked.
func (b *tab) confirm(opener, verb string) {
	b.t.Helper()
	b.click(opener)
	b.await("document.querySelector('dialog')")
	b.click(verb)
	b.await("!document.querySelector('dialog')")
}

// fill types over what a field holds.
func (b *tab) fill(label, text string) {
	b.t.Helper()
	b.await(script("probe.field(%s)", label))
	b.run(script("const field = probe.field(%s); field.focus(); field.select()", label))
	command(b, input.InsertText, input.InsertTextParams{Text: text})
}

// choose sets a field whose picker is the browser's own.
func (b *tab) choose(label, value string) {
	b.t.Helper()
	b.await(script("probe.field(%s)", label))
	b.run(script("const field = probe.field(%s); field.value = %s; field.dispatchEvent(new Event('change'))", label, value))
}

func (b *tab) valueOf(label string) string {
	b.t.Helper()
	b.await(script("probe.field(%s)", label))
	return eval[string](b, script("probe.field(%s).value", label))
}

// press types once no answer is on its way that could change where the keys go.
func (b *tab) press(keys string) {
	b.t.Helper()
	b.await("probe.settled()")
	b.do(chromedp.KeyEvent(keys))
}
