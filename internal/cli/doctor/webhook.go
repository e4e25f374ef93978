package doctor

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"

	"github.com/delayd/delayd/internal/config"
)

type webhookFacts struct {
	config.Webhook
	err error
}

// dial connects and hangs up. It makes no request, since the receiver might act on any.
func (w *webhookFacts) dial(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	target, _ := url.Parse(w.URL) // It was checked as it was read.
	dial, port := new(net.Dialer).DialContext, "80"
	if target.Scheme == "https" {
		dial, port = new(tls.Dialer).DialContext, "443"
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), port)))
	if w.err = err; err == nil {
		_ = conn.Close() // Nothing was written.
	}
}

func (f *facts) judgeWebhooks() (findings []Finding) {
	if len(f.webhooks) == 0 {
		return f.noDestination("--webhook", "webhook")
	}
	var hosts []string
	for _, hook := range f.webhooks {
		if hosts = append(hosts, config.Host(hook.URL)); hook.err != nil {
			findings = append(findings, hook.judge())
		}
	}
	return orOK(findings, "taking connections: %s", some(hosts))
}

func (w *webhookFacts) judge() Finding {
	finding := found(Problem, "no connection to the webhook at %s (%s)", config.Host(w.URL), briefly(w.err))
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](w.err); untrusted {
		return finding.fixedBy("give the receiver a valid certificate, or add its authority to the system's on each node")
	}
	return finding.fixedBy("start the receiver, or correct the webhook's URL")
}
