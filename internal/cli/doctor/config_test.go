package doctor

import (
	"crypto/x509"
	"testing"
	"time"
)

func TestTheConfigIsJudgedAsANodeWould(t *testing.T) {
	const whole = "redis: redis://127.0.0.1\nrocketmq: 127.0.0.1:1\n"
	for yaml, want := range map[string]said{
		whole:                        {OK, "", "would accept it"},
		"redis: redis://127.0.0.1":   {Problem, "", "no destination is set | give --rocketmq"},
		whole + "retry-min: 1d":      {Problem, "", "--retry-max"},
		whole + "listen: 0.0.0.0:80": {Problem, "", "beyond loopback"},
		whole + "listen: 0.0.0.0:80\nallow-unauthenticated: true":       {Warning, "", "set --admin-token"},
		whole + "listen: 0.0.0.0:80\nadmin-token: 0123456789abcdefghij": {Warning, "", "in the clear"},
		whole + "tls-cert: /no/such.pem\ntls-key: /no/such.pem":         {Problem, "", "--tls-cert"},
	} {
		c := readConfig(deployment(t, yaml))
		expect(t, c.judge(), want)
	}

	c := readConfig(deployment(t, whole))
	for left, want := range map[time.Duration]said{
		renewBefore: {OK, "", ""},
		time.Hour:   {Warning, "", "expires in 1h"},
		-time.Hour:  {Problem, "", "expired 1h ago"},
	} {
		c.certificate = &x509.Certificate{NotAfter: c.now.Add(left)}
		expect(t, c.judge(), want)
	}
}
