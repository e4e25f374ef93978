package destination

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

// Login says how to connect to a RocketMQ cluster. It is a command's flags, or part of a cluster's entry in the file.
type Login struct {
	accessKey, secretKey string
	tls                  tlsMode
	ca                   string
}

type tlsMode int

const (
	tlsOff tlsMode = iota
	tlsVerify
	tlsUnverified
)

func (l *Login) keys() []setting.Key {
	keys := []setting.Key{
		{Name: "access-key", Value: setting.Text(&l.accessKey, setting.NotEmpty), Secret: true},
		{Name: "secret-key", Value: setting.Text(&l.secretKey, setting.NotEmpty), Secret: true},
		{Name: "tls", Value: setting.Choice(&l.tls, map[string]tlsMode{"off": tlsOff, "verify": tlsVerify, "unverified": tlsUnverified})},
		{Name: "ca", Value: setting.Text(&l.ca, setting.NotEmpty)},
	}
	for i := range keys {
		keys[i].Flag = "rocketmq-" + keys[i].Name
	}
	return keys
}

// AddFlags declares the flags, which are named after the keys.
func (l *Login) AddFlags(flags *pflag.FlagSet) {
	usages := map[string]string{
		"access-key": "access `KEY` for RocketMQ's ACL",
		"secret-key": "secret `KEY` for RocketMQ's ACL",
		"tls":        "`MODE` of TLS to RocketMQ: off, verify, or unverified, which takes any certificate",
		"ca":         "PEM `FILE` of the authorities that verify RocketMQ, in the place of the system's",
	}
	for _, k := range l.keys() {
		flags.Var(k.Value, k.Flag, usages[k.Name])
		if k.Secret {
			setting.MarkSecret(flags, k.Flag)
		}
	}
}

// inherit takes from the flags what a cluster's entry leaves out. Keys go as a pair, and so do tls and ca.
func (l *Login) inherit(flags Login, entry setting.Origin) {
	if l.accessKey == "" && l.secretKey == "" {
		l.accessKey, l.secretKey = flags.accessKey, flags.secretKey
	}
	if !entry.Has("tls") {
		l.tls, l.ca = flags.tls, cmp.Or(l.ca, flags.ca)
	}
}

// Dialer checks the settings together, and reads the file of authorities.
func (l *Login) Dialer() (dialer remoting.Dialer, err error) {
	dialer.Credentials = remoting.Credentials{AccessKey: l.accessKey, SecretKey: l.secretKey}
	switch {
	case (l.accessKey == "") != (l.secretKey == ""):
		return dialer, errors.New("RocketMQ's access-key and secret-key go together; give both")
	case l.ca != "" && l.tls != tlsVerify:
		return dialer, errors.New("RocketMQ's ca would not be used; set its tls to verify")
	case l.ca != "":
		dialer.TLS, err = setting.Trusting(l.ca)
		if err != nil {
			return dialer, fmt.Errorf("RocketMQ's ca: %w", err)
		}
	case l.tls != tlsOff:
		dialer.TLS = &tls.Config{InsecureSkipVerify: l.tls == tlsUnverified} //nolint:gosec // It was asked for by name.
	}
	return dialer, nil
}
