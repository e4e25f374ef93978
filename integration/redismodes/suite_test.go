//go:build integration

package redismodes_test

import (
	"context"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/testing/servers"
	"github.com/delayd/delayd/internal/testing/storetest"
)

// Each run is under the documented ACL rule, which can only make it harder to pass.
// Package integration runs the suite on the system's Redis, with no rule.
func TestStoreSuiteUnderTheACLRule(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		form    form
		release servers.RedisRelease
		backlog int
	}{
		{standalone, servers.Redis6, 9000}, // Its Lua crashes if a script unpacks some 8,000 values.
		{standalone, servers.Redis8, 1000},
		{standalone, servers.Valkey, 1000},
		{cluster, servers.SystemRedis, 1000},
	} {
		parallel(t, c.form.name+" "+c.release.String(), func(t *testing.T) {
			d := c.form.start(t, servers.RedisSetup{Release: c.release, Password: adminPassword}, 0)
			// Each of the suite's tests has a namespace of its own.
			url := d.withUser(t, "*", exportRules...)
			admin := connect(t, withLogin(t, d.url, "default", adminPassword))
			storetest.Run(t, storetest.Backend{Backlog: c.backlog, Connect: func(tb testing.TB) redis.UniversalClient {
				tb.Helper()
				client := connect(tb, url)
				client.AddHook(inspector{admin, d.masters})
				return client
			}})
			d.requireNothingDenied(t)
		})
	}
}

// inspector runs, as the administrator, the commands with which the suite looks behind the store's back.
type inspector struct {
	admin   redis.UniversalClient
	masters []*servers.RedisServer
}

func (inspector) DialHook(next redis.DialHook) redis.DialHook { return next }

func (inspector) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (i inspector) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		switch cmd.Name() {
		case "keys":
			return i.keys(ctx, cmd.(*redis.StringSliceCmd)) //nolint:errcheck // KEYS has no other type.
		case "ttl", "pttl", "expire", "del", "script":
			return i.admin.Process(ctx, cmd)
		}
		return next(ctx, cmd)
	}
}

// keys asks every master, where a Cluster client would ask one.
func (i inspector) keys(ctx context.Context, cmd *redis.StringSliceCmd) error {
	var all []string
	for _, master := range i.masters {
		keys, err := master.Admin.Do(ctx, cmd.Args()...).StringSlice()
		if err != nil {
			return err
		}
		all = append(all, keys...)
	}
	cmd.SetVal(all)
	return nil
}
