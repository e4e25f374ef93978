package redisstore

import (
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

// script is one of the files in lua/, behind its libraries.
type script struct {
	*redis.Script
	// maxItems is how many ops one run takes.
	maxItems int
	// settings come once, before the items.
	settings []any
	// durable is set if its answers count only once they are as [Durability] asks.
	durable bool
	// moreKeys, if set, gives the keys that it has beside those of every script.
	moreKeys func(*shard) []string
	// sectionKeys, if it takes sections, is how many keys each brings.
	sectionKeys int
}

func (s script) inSections(keys int) *script {
	s.sectionKeys = keys
	return &s
}

func (s script) withKeys(more func(*shard) []string) *script {
	s.moreKeys = more
	return &s
}

// durably returns the same script, with answers that must be durable.
func (s script) durably() *script {
	s.durable = true
	return &s
}

// with returns the same script, with more settings after its own.
func (s script) with(settings []any) *script {
	s.settings = slices.Concat(s.settings, settings)
	return &s
}

type scripts struct {
	submit, replace, reschedule, cancel, remember, expire, purge, read, find *script
	list, count, lease, outlook, claim, settle, sweep, mend, ping            *script
	control, draw, export, restore, sift, oldest, forecast                   *script
	locate, crowd, recall, upgrade                                           *script
	// These answer for a known id as the plain ones do, but refuse a new one.
	submitKnown, replaceKnown  *script
	roster, report             *redis.Script
	confirmRead, confirmRecall *script

	readSchedule, confirmSchedule, listSchedules, editSchedule, takeSchedules, tick *script
}

func newScripts(options Options, onKvrocks bool) *scripts {
	load := func(name string, maxItems int, settings ...any) *script {
		libraries := luaLibraries(name, onKvrocks)
		loaded := &script{Script: redis.NewScript(luaSource(name, libraries)), maxItems: maxItems, settings: settings}
		if slices.Contains(libraries, "schedules") {
			loaded.moreKeys = (*shard).scheduleKeys
		}
		return loaded
	}
	receiptsMs := options.Receipts.Milliseconds()
	setsToForecast, maxCounted := forecastSetsAtOnce, 0
	if onKvrocks {
		setsToForecast, maxCounted = 1, maxCountedOnKvrocks
	}
	return &scripts{
		submit:        load("submit", maxScriptItems, receiptsMs, true).inSections(keysToSubmit).durably(),
		submitKnown:   load("submit", maxScriptItems, receiptsMs, false).inSections(keysToSubmit).durably(),
		replace:       load("replace", maxScriptItems, true).durably(),
		replaceKnown:  load("replace", maxScriptItems, false).durably(),
		reschedule:    load("reschedule", maxScriptItems).durably(),
		cancel:        load("cancel", maxScriptItems).inSections(allKeys).durably(),
		remember:      load("remember", maxScriptItems).durably(),
		expire:        load("expire", maxScriptItems),
		purge:         load("purge", maxScriptItems).durably(),
		mend:          load("mend", maxScriptItems),
		read:          load("read", maxScriptItems).inSections(keysToRead),
		locate:        load("locate", maxScriptItems).inSections(keysToRead),
		find:          load("find", maxScriptItems).withKeys((*shard).lookupKeys),
		crowd:         load("crowd", 1),
		recall:        load("recall", maxScriptItems),
		upgrade:       load("upgrade", 1).withKeys((*shard).format1Indexes),
		ping:          load("ping", maxScriptItems).durably(),
		confirmRead:   load("read", maxScriptItems).inSections(keysToRead).durably(),
		confirmRecall: load("recall", maxScriptItems).durably(),
		export:        load("export", 1),
		restore:       load("import", maxScriptItems).durably(),
		list:          load("list", maxListedSets, onKvrocks),
		sift:          load("sift", maxScriptItems),
		count:         load("count", maxScriptItems),
		oldest:        load("oldest", 1),
		forecast:      load("forecast", setsToForecast, maxCounted),
		report:        redis.NewScript(luaFile("report")),
		lease:         load("lease", 1, nodesKey(options.Namespace)),
		roster:        redis.NewScript(luaFile("roster")),
		control:       load("control", 1, maxControls).durably(),
		draw:          load("draw", 1),
		outlook:       load("outlook", 1, receiptsMs, ceilMs(options.DeadRetention)).withKeys((*shard).tidyKeys),
		claim:         load("claim", 1).durably(),
		settle:        load("settle", 1),
		sweep:         load("sweep", 1, receiptsMs).withKeys((*shard).tidyKeys),

		readSchedule:    load("schedule_read", maxSchedulesRead),
		confirmSchedule: load("schedule_read", maxSchedulesRead).durably(),
		listSchedules:   load("schedule_list", 1),
		editSchedule:    load("schedule_edit", maxScriptItems).durably(),
		takeSchedules:   load("schedule_take", 1),
		tick:            load("schedule_tick", maxScriptItems),
	}
}

// code is how a script answers an item. The values are those of core.lua.
type code int64

const (
	codeDone code = iota
	codeChanged
	codeClaimed
	codeExists
	codeCancelledAhead
	codeReplaced
	codeFenced
	codeRefused
	codeLimited
)

// answer is a script's reply to one item. The values after its code are
// sorted by type, each type in the script's order.
type answer struct {
	code    code
	texts   []string
	numbers []int64
	// now is Redis's time as the script ran.
	now time.Time
}

func parseReply(reply []any, items int) ([]answer, error) {
	if len(reply) != 1+items {
		return nil, fmt.Errorf("redis: a script gave %d answers to %d items", len(reply)-1, items)
	}
	micros, _ := reply[0].(int64)
	answers := make([]answer, items)
	for i, item := range reply[1:] {
		a := &answers[i]
		a.now = time.UnixMicro(micros)
		if values, ok := item.([]any); ok && len(values) > 0 {
			item = values[0]
			a.addValues(values[1:])
		}
		number, ok := item.(int64)
		if !ok {
			return nil, fmt.Errorf("redis: a script gave an answer of type %T", item)
		}
		a.code = code(number)
	}
	return answers, nil
}

func (a *answer) addValues(values []any) {
	for _, value := range values {
		switch value := value.(type) {
		case string:
			a.texts = append(a.texts, value)
		case int64:
			a.numbers = append(a.numbers, value)
		}
	}
}
