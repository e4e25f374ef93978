package destination

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/delayd/delayd/dispatch/webhook"
	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/observe/health"
)

const maxConcurrency = 10_000

// Webhook is the settings of a URL to POST messages to.
type Webhook struct {
	webhook.Options
	// Topics is the flag --webhook-topics. A webhook of the file gets its topics from routes.
	Topics []string
}

func webhookKind(flags *Webhook) Kind {
	return Kind{
		Name: "webhook", Section: "webhooks", Title: "the webhook", Noun: "webhook", Example: "URL",
		Flags: flags, Topics: &flags.Topics,
		New:    func() Settings { return new(Webhook) },
		Survey: probeEach("webhooks", "taking connections", (*Webhook).probe),
	}
}

// Keys implements [Settings]. Unlike a key, a flag may be empty, to switch off what the file sets.
func (w *Webhook) Keys() []setting.Key {
	return []setting.Key{
		{Name: "url", Value: setting.Text(&w.URL, setting.Both(setting.NotEmpty, checkWebhookURL)), Required: true, Secret: true,
			Flag: "webhook", Usage: "`URL` to POST due messages to",
			FlagValue: setting.Text(&w.URL, checkWebhookURL)},
		{Name: "secret", Value: secrets(&w.Secret, setting.Both(setting.NotEmpty, checkWebhookSecret)), Secret: true,
			Flag: "webhook-secret", Usage: "base64 `SECRET[,SECRET]` that sign each POST by the Standard Webhooks scheme",
			FlagValue: secrets(&w.Secret, checkWebhookSecret)},
		{Name: "timeout", Value: setting.Duration(&w.Timeout, time.Millisecond),
			Flag: "webhook-timeout", Usage: "give up on a POST after this `DURATION`"},
		{Name: "concurrency", Value: concurrency(&w.Concurrency),
			Flag: "webhook-concurrency", Usage: "send at most `N` POSTs at once, up to 10000; auto allows 64, plus any that hang"},
	}
}

// Open implements [Settings].
func (w *Webhook) Open(string, *slog.Logger) (Opened, error) {
	hook, err := webhook.New(w.Options)
	return Opened{Destination: hook, Close: hook.Close}, err
}

// probe connects and hangs up. It makes no request, since the receiver might act on any.
func (w *Webhook) probe(ctx context.Context) health.Finding {
	target, _ := url.Parse(w.URL) // It was checked as it was read.
	dial, port := new(net.Dialer).DialContext, "80"
	if target.Scheme == "https" {
		dial, port = new(tls.Dialer).DialContext, "443"
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), port)))
	if err == nil {
		_ = conn.Close() // Nothing was written.
		return health.OK.Finding("%s", setting.Host(w.URL))
	}
	finding := health.Problem.Finding("no connection to the webhook at %s (%s)", setting.Host(w.URL), health.Briefly(err))
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return finding.FixedBy("give the receiver a valid certificate, or add its authority to the system's on each node")
	}
	return finding.FixedBy("start the receiver, or correct the webhook's URL")
}

func checkWebhookURL(webhookURL string) error {
	if webhookURL == "" {
		return nil
	}
	_, err := webhook.New(webhook.Options{URL: webhookURL}) // It holds nothing until it sends.
	return err
}

func checkWebhookSecret(secret string) error {
	_, err := webhook.New(webhook.Options{URL: "http://127.0.0.1", Secret: secret})
	return err
}

// concurrency is a flag for a fixed limit on POSTs, or for "auto", which is stored as zero.
func concurrency(target *int) pflag.Value {
	parse := func(text string) (n int, err error) {
		if setting.Normalize(text) != "auto" && setting.Int(&n, 1, maxConcurrency).Set(text) != nil {
			err = fmt.Errorf("%.40q is neither auto nor a whole number from 1 to %d", text, maxConcurrency)
		}
		return n, err
	}
	format := func(n int) string {
		if n == 0 {
			return "auto"
		}
		return strconv.Itoa(n)
	}
	return setting.New(target, "int", parse, format)
}

// secrets is a flag for a list that is kept as one text, with commas. It can be repeated.
func secrets(target *string, check func(string) error) pflag.Value {
	var given []string
	parse := func(text string) (string, error) {
		given = append(given, text)
		joined := strings.Join(given, ",")
		return joined, check(joined)
	}
	return setting.New(target, setting.ListType, parse, func(text string) string { return text })
}
