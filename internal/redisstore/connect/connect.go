// Package connect turns a Redis URL into a client, and adds what go-redis lacks: errors that say
// whether Redis is down, a parser of INFO, a subscription that notices a hung server, and ways to
// ask who the master is. It knows nothing of messages or shards.
package connect

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const (
	// clusterReloadEvery is how soon a client learns that a silent master was
	// replaced. go-redis looks again only after a redirect or a failed dial, or a minute.
	clusterReloadEvery = 2 * time.Second

	sentinelPort    = "26379"
	sentinelTimeout = time.Second
)

var errScheme = errors.New("the redis URL must start with redis://, redis+cluster:// or redis+sentinel:// (rediss for TLS)")

// Open returns a client for a Redis URL. It dials nothing yet, and its
// errors never quote a password. The scheme says what kind of Redis it is:
//
//	redis://user:password@host:6379/0
//	redis+cluster://user:password@host:6379?addr=host2:6379
//	redis+sentinel://host:26379/0?master_name=main&addr=host2:26379&password=secret
//
// Each takes the query parameters of go-redis, but for those that read from
// replicas. In a Sentinel URL, the user and password before the host are the
// sentinel's own.
//
// With "rediss" in the place of "redis" it uses TLS, and takes four more:
// tls_ca_file, tls_cert_file and tls_key_file name PEM files, and tls_server_name
// is the name that every server must prove, instead of its own address.
func Open(rawURL string) (redis.UniversalClient, error) {
	if !strings.Contains(rawURL, "://") {
		return nil, errScheme
	}
	u, err := url.Parse(rawURL)
	// A raw / ? or # in a password ends the host early, and leaves the @ after it.
	if err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.Fragment, "@") {
		return nil, errors.New("the redis URL is malformed; write it as redis://user:password@host:6379, " +
			"with any of / ? # % in the password percent-encoded")
	}
	if strings.Contains(u.Host, ",") {
		return nil, errors.New("the redis URL lists several hosts; give one, and add each other as ?addr=host:port")
	}
	scheme, mode, _ := strings.Cut(u.Scheme, "+")
	u.Scheme = scheme // go-redis knows only the part before the plus.
	open, known := map[string]func(*url.URL, tlsSettings) (redis.UniversalClient, error){
		"": openSingle, "cluster": openCluster, "sentinel": openSentinel,
	}[mode]
	if !known || u.Scheme != "redis" && u.Scheme != "rediss" {
		return nil, errScheme
	}
	passwordInQuery := strings.Contains(u.RawQuery, "@")
	security, err := takeOwnParameters(u)
	if err != nil {
		return nil, fmt.Errorf("the redis URL: %w", err)
	}
	client, err := open(u, security)
	if err != nil && passwordInQuery {
		return nil, errors.New("the redis URL has a bad query; if its password holds a ?, write that as %3F")
	}
	if err != nil {
		return nil, fmt.Errorf("the redis URL: %w", err)
	}
	return client, nil
}

// takeOwnParameters leaves in the URL only the parameters that go-redis should see.
func takeOwnParameters(u *url.URL) (tlsSettings, error) {
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		// go-redis would drop the parameter in silence, and the error may quote a password.
		return tlsSettings{}, errors.New("its query is malformed; join parameters with &, and percent-encode any of % ; & + in a value")
	}
	// A replica that lags would make a claimed message's record seem lost.
	for _, name := range []string{"read_only", "replica_only", "route_by_latency", "route_randomly"} {
		if query.Has(name) {
			return tlsSettings{}, fmt.Errorf("delayd must read its own writes, so it uses only masters; remove %s", name)
		}
	}
	security, err := takeTLSSettings(query, u.Scheme == "rediss")
	u.RawQuery = query.Encode()
	return security, err
}

// Every client gets the same settings. go-redis ignores a context's deadline
// unless told, and its default handshake sends commands that Redis before 7.2
// counts as errors. It also dials five times in each of a command's four
// attempts, which takes two seconds to report a Redis that is plainly down.

func openSingle(u *url.URL, security tlsSettings) (redis.UniversalClient, error) {
	options, err := redis.ParseURL(u.String())
	if err != nil {
		return nil, err
	}
	security.apply(options.TLSConfig)
	options.ContextTimeoutEnabled, options.DisableIdentity, options.DialerRetries = true, true, cmp.Or(options.DialerRetries, 1)
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	client := redis.NewClient(options)
	client.AddHook(&Hook{})
	return client, nil
}

func openCluster(u *url.URL, security tlsSettings) (redis.UniversalClient, error) {
	if database := strings.Trim(u.Path, "/"); database != "" && database != "0" {
		return nil, errors.New("a cluster has only database 0; leave the number out, and use a namespace")
	}
	options, err := redis.ParseClusterURL(u.String())
	if err != nil {
		return nil, err
	}
	security.apply(options.TLSConfig)
	options.ContextTimeoutEnabled, options.DisableIdentity, options.DialerRetries = true, true, cmp.Or(options.DialerRetries, 1)
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	options.ClusterStateReloadInterval = clusterReloadEvery
	return redis.NewClusterClient(options), nil
}

func openSentinel(u *url.URL, security tlsSettings) (redis.UniversalClient, error) {
	if u.Port() == "" {
		u.Host = net.JoinHostPort(u.Hostname(), sentinelPort)
	}
	options, err := redis.ParseFailoverURL(u.String())
	if err != nil {
		return nil, err
	}
	if options.MasterName == "" {
		return nil, errors.New("it names no master; add ?master_name=NAME")
	}
	security.apply(options.TLSConfig)
	options.ContextTimeoutEnabled, options.DisableIdentity, options.DialerRetries = true, true, cmp.Or(options.DialerRetries, 1)
	client := redis.NewFailoverClient(options)
	// The client has copied the options for the master by now, so these apply only to sentinels.
	// With the master's timeouts and retries, one silent sentinel would long hold up the next.
	options.DialTimeout, options.ReadTimeout, options.MaxRetries = sentinelTimeout, sentinelTimeout, -1
	client.AddHook(&Hook{Sentinels: &Sentinels{options: options}})
	return client, nil
}
