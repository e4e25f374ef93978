// Package storetest is the store's conformance suite. It runs on miniredis and
// on real Redis, because each hides faults that the other shows.
package storetest

import (
	"sync"
	"testing"
	"testing/synctest"

	"github.com/redis/go-redis/v9"
)

// Backend is a kind of Redis.
type Backend struct {
	// Connect returns a new client. Each test uses a namespace of its own.
	Connect func(testing.TB) redis.UniversalClient
	// InMemory says that it follows a fake clock, and is too slow for large backlogs.
	InMemory bool
	// Backlog is the number of messages in a test of a large backlog. Zero means 20,000.
	Backlog int
	// Overlap runs the two passes and their random operations side by side. Much of their time is spent waiting.
	Overlap bool
}

// Run runs the suite twice: plainly, and with every script run a second time,
// as the client does when a reply is lost.
func Run(t *testing.T, backend Backend) {
	t.Helper()
	var first sync.WaitGroup
	defer first.Wait()
	plain := backend
	backend.start(&first, func() { t.Run("plain", func(t *testing.T) { runAll(t, plain) }) })

	connect := backend.Connect
	backend.Connect = func(tb testing.TB) redis.UniversalClient {
		tb.Helper()
		client := connect(tb)
		addHook(client, replayHook{})
		return client
	}
	t.Run("replayed", func(t *testing.T) { runAll(t, backend) })
}

// start doesn't use t.Parallel, which lets only as many tests wait at once as there are cores.
func (b Backend) start(group *sync.WaitGroup, part func()) {
	if b.Overlap {
		group.Go(part)
	} else {
		part()
	}
}

type check struct {
	name string
	run  func(*fixture)
}

func runAll(t *testing.T, backend Backend) {
	t.Helper()
	var model sync.WaitGroup
	defer model.Wait()
	backend.start(&model, func() {
		t.Run("random operations agree with a plain model", func(t *testing.T) { checkModel(t, backend) })
	})
	for _, group := range [][]check{
		submitChecks(), cancelChecks(), claimChecks(), orderChecks(), listChecks(), upkeepChecks(), replayChecks(),
		corruptionChecks(), nodeChecks(), controlChecks(), quotaChecks(), exportChecks(), scheduleChecks(), format1Checks(), format1ScheduleChecks(),
		compressChecks(), filterChecks(), bulkChecks(), overviewChecks(), idChecks(), retryChecks(), upgradeChecks(),
		scopeChecks(), fieldChecks(), revisionChecks(), queueChecks(), gatewayChecks(),
	} {
		for _, c := range group {
			t.Run(c.name, func(t *testing.T) {
				run := func(t *testing.T) {
					t.Helper()
					c.run(newFixture(t, backend))
				}
				if backend.InMemory {
					synctest.Test(t, run)
				} else {
					run(t)
				}
			})
		}
	}
}
