package doctor

import (
	"crypto/x509"
	"testing"
	"time"

	"github.com/delayd/delayd/internal/observe/health"
)

func TestTheConfigIsJudgedAsANodeWould(t *testing.T) {
	const whole = "redis: redis://127.0.0.1\nrocketmq: 127.0.0.1:1\n"
	for yaml, want := range map[string]said{
		whole:                        {health.OK, "", "would accept it"},
		"redis: redis://127.0.0.1":   {health.Problem, "", "no destination is set | give --rocketmq"},
		whole + "retry-min: 1d":      {health.Problem, "", "--retry-max"},
		whole + "listen: 0.0.0.0:80": {health.Problem, "", "beyond loopback"},
		whole + "listen: 0.0.0.0:80\nallow-unauthenticated: true":       {health.Warning, "", "set --admin-token"},
		whole + "listen: 0.0.0.0:80\nadmin-token: 0123456789abcdefghij": {health.Warning, "", "in the clear"},
		whole + "tls-cert: /no/such.pem\ntls-key: /no/such.pem":         {health.Problem, "", "--tls-cert"},
	} {
		c := readConfig(deployment(t, yaml))
		expect(t, c.judge(), want)
	}

	c := readConfig(deployment(t, whole))
	for left, want := range map[time.Duration]said{
		renewBefore: {health.OK, "", ""},
		time.Hour:   {health.Warning, "", "expires in 1h"},
		-time.Hour:  {health.Problem, "", "expired 1h ago"},
	} {
		c.certificate = &x509.Certificate{NotAfter: c.now.Add(left)}
		expect(t, c.judge(), want)
	}
}
