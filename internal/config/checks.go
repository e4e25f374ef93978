package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/delayd/delayd/dispatch/webhook"
	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
	"github.com/delayd/delayd/message"
)

// These checks run as a setting is read, while its line or variable can still be named.

// CheckListen accepts an address to listen on.
func CheckListen(addr string) error {
	host, port, splitErr := net.SplitHostPort(addr)
	_, portErr := strconv.ParseUint(port, 10, 16)
	if splitErr != nil || portErr != nil || strings.ContainsAny(host, " /@") {
		return fmt.Errorf("%.80q is not HOST:PORT; write it as %s, or as :7480 for every interface", addr, DefaultListen)
	}
	return nil
}

// CheckNameServer accepts the address of one RocketMQ name server.
func CheckNameServer(addr string) error { return remoting.CheckAddress(addr) }

func checkRedis(redisURL string) error {
	client, err := redisstore.Connect(redisURL) // dials nothing
	if err != nil {
		return err
	}
	return client.Close()
}

func checkWebhook(webhookURL string) error {
	if webhookURL == "" {
		return nil // so that a flag can switch off the file's webhook
	}
	return tryWebhook(webhook.Options{URL: webhookURL})
}

func checkWebhookSecret(secret string) error {
	return tryWebhook(webhook.Options{URL: "http://127.0.0.1", Secret: secret})
}

func tryWebhook(options webhook.Options) error {
	destination, err := webhook.New(options) // dials nothing
	if err != nil {
		return err
	}
	return destination.Close()
}

func checkTopicPattern(pattern string) error {
	if message.ValidateTopic(strings.ReplaceAll(pattern, "*", "x")) != nil {
		return fmt.Errorf("no topic can match %.80q; use a topic's name, with * for any run of characters", pattern)
	}
	return nil
}

// checkRoom finds at the start what would otherwise refuse every message.
func checkRoom(room string) error {
	probe := message.Message{Topic: "probe", Due: message.After(0), Room: room}
	if invalid, ok := errors.AsType[*message.InvalidError](probe.Validate()); ok {
		return errors.New(invalid.Detail)
	}
	return nil
}

// checkNamedRoom takes one room where leaving the key out is the way to give none.
func checkNamedRoom(room string) error {
	if strings.ContainsAny(room, ",;") {
		return errors.New("it takes one room, not a list")
	}
	if strings.Contains(room, " ") {
		return fmt.Errorf("%.80q has a space; put a comma between rooms, or name the room without one", room)
	}
	return cmp.Or(notEmpty(room), checkRoom(room))
}

var (
	// A cluster's name is part of keys in Redis, and stands before the / of cluster/broker.
	nameShape = regexp.MustCompile(`^[\w.-]{1,64}$`)
	// A counted repeat would copy these Unicode tables for each place, which takes 10 MB.
	labelShape = regexp.MustCompile(`^[^\pC\pZ:]+$`)
)

// checkName doesn't quote the name, which may be a URL with a secret in it.
func checkName(name string) error {
	if !nameShape.MatchString(name) {
		return errors.New("a cluster or webhook goes by a name of 1 to 64 ASCII letters, digits and _ . -; " +
			"its address goes under clusters or webhooks")
	}
	return nil
}

func checkLabel(label string) error {
	if !labelShape.MatchString(label) || utf8.RuneCountInString(label) > 255 {
		return errors.New("a broker or region goes by a name of 1 to 255 characters, with no space or colon; " +
			"write `NAME: ROOM`, with a space after the colon")
	}
	return nil
}

func checkCount(count, limit int) error {
	if count > limit {
		return fmt.Errorf("it has %d entries; the limit is %d", count, limit)
	}
	return nil
}

func both(first, second func(string) error) func(string) error {
	return func(text string) error { return cmp.Or(first(text), second(text)) }
}

func notEmpty(text string) error {
	if text == "" {
		return errors.New("it is empty; give a value, or leave it out")
	}
	return nil
}
