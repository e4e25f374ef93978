package daemon

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/redisstore/redischeck"
)

// inspectEvery is how soon a node notices that a failover or an operator has changed Redis's settings.
const inspectEvery = time.Minute

// keepInspecting checks Redis's settings. It fails on one that would lose messages, and warns of
// lesser faults. Until stop is called it checks again each minute, and then only logs what is new:
// to stop a running node would add an outage.
func (n Node) keepInspecting(ctx context.Context, client redis.UniversalClient) (stop func(), err error) {
	known, err := n.inspect(ctx, client)
	if err != nil {
		n.Logger.Warn("can't tell whether Redis evicts or persists; allow INFO, or check that yourself", "error", err)
	}
	if i := slices.IndexFunc(known, func(f redischeck.Finding) bool { return f.Fatal }); i >= 0 {
		return nil, errors.New(known[i].Text)
	}
	// The store would refuse it too, but only after a warning of the same fault.
	if err := redisstore.CheckServer(ctx, client, n.Settings.StoreOptions()); err != nil {
		return nil, err
	}
	n.logNew(known, nil)

	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for tick := time.Tick(inspectEvery); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
			// The scheduler reports a Redis that is down.
			if findings, err := n.inspect(ctx, client); err == nil {
				n.logNew(findings, known)
				known = findings
			}
		}
	})
	return func() {
		cancel()
		watching.Wait()
	}, nil
}

func (n Node) inspect(ctx context.Context, client redis.UniversalClient) ([]redischeck.Finding, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	return redischeck.Inspect(ctx, client, redischeck.Needs{Durability: n.Settings.Durability, AllowEviction: n.Settings.AllowEviction})
}

func (n Node) logNew(findings, known []redischeck.Finding) {
	for _, finding := range findings {
		if !slices.Contains(known, finding) {
			n.Logger.Warn("check redis's settings", "problem", finding.Text)
		}
	}
}
