package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

const timesHelp = `A TIME is now, -2h for two hours ago, +30m for half an hour from now, a time
with its offset such as 2030-01-02T09:00:00+08:00, or Unix milliseconds.`

// filterFlags are the filters that "list", "dead list" and "cancel" share. Each of those commands has
// its own way to take the topic and the state.
type filterFlags struct {
	query    message.Query
	orderKey string
	flags    *pflag.FlagSet
	names    []string
}

// addFilterFlags adds the flags. Their environment variables have the command's name in them.
func addFilterFlags(flags *pflag.FlagSet, command string) *filterFlags {
	f := &filterFlags{flags: flags}
	add := func(value pflag.Value, name, usage string) {
		flags.Var(value, name, usage)
		f.names = append(f.names, name)
	}
	// Empty values are refused, so that a script's unset variable can't select more than was meant.
	q := &f.query
	add(setting.Text(&q.Search, setting.NotEmpty), "search", "only with this `TEXT` in the id, the source id, the order key or a key")
	add(setting.Text(&q.IDPrefix, setting.NotEmpty), "id-prefix", "only ids that start with this `TEXT`")
	add(setting.Text(&f.orderKey, anyItem), "order-key", "only with this order `KEY`; '' means none")
	add(setting.Text(&q.Key, setting.NotEmpty), "key", "only with this search `KEY`")
	add(setting.Text(&q.Tag, setting.NotEmpty), "tag", "only with this `TAG`")
	add(setting.Text((*string)(&q.Reason), checkReason), "reason", "only dead letters with this `REASON`: "+reasonChoices)
	add(timeFilter(&q.DueAfter, false), "due-after", "only those due after this `TIME`")
	add(timeFilter(&q.DueBefore, false), "due-before", "only those due before this `TIME`")
	add(timeFilter(&q.CreatedAfter, true), "created-after", "only those accepted after this `TIME`; 2h means two hours ago")
	add(timeFilter(&q.CreatedBefore, true), "created-before", "only those accepted before this `TIME`")
	setting.Scope(flags, command, f.names...)
	return f
}

// queryOn returns the flags' query, on a topic and a state that may each be empty.
func (f *filterFlags) queryOn(topic, state string) (message.Query, error) {
	query := f.query
	query.Topic, query.State = topic, message.State(state)
	if f.flags.Changed("order-key") {
		query.OrderKey = &f.orderKey
	}
	if invalid, ok := errors.AsType[*message.InvalidError](query.Validate()); ok {
		dashes := strings.NewReplacer("due_", "--due-", "created_", "--created-")
		return query, usagef("--%s: %s", strings.ReplaceAll(invalid.Field, "_", "-"), dashes.Replace(invalid.Detail))
	}
	return query, nil
}

// refuseEmptyVariables protects a command that deletes. Elsewhere an empty environment variable counts
// as not set, which here would drop a filter and so select more than was meant.
func (a *app) refuseEmptyVariables(flags *pflag.FlagSet, names ...string) error {
	for _, name := range names {
		if variable := setting.Variable(flags.Lookup(name)); !flags.Changed(name) && slices.Contains(a.Environ, variable+"=") {
			return usagef("%s is empty; give it a value, or unset it", variable)
		}
	}
	return nil
}

func checkState(state string) error {
	if !message.State(state).Live() {
		return errors.New("it must be scheduled, delivering or dead; `delayd get ID` finds a delivered or cancelled message")
	}
	return nil
}

const reasonChoices = "refused, max_attempts, expired or corrupt"

func checkReason(reason string) error {
	if message.Reason(reason).Validate() != nil {
		return errors.New("it must be " + reasonChoices)
	}
	return nil
}

// timeFilter is the value of a flag such as --due-after. A relative time is by this machine's clock.
// isPast is set for a time that can only be in the past, so that "2h" needs no sign.
func timeFilter(target *time.Time, isPast bool) pflag.Value {
	parse := func(text string) (time.Time, error) { return parseTimeFilter(text, isPast, time.Now()) }
	return setting.New(target, "time", parse, func(time.Time) string { return setting.Time(target).String() })
}

// parseTimeFilter reads the forms of timesHelp.
func parseTimeFilter(text string, isPast bool, now time.Time) (time.Time, error) {
	length, isAhead := strings.CutPrefix(text, "+")
	length, isAgo := strings.CutPrefix(length, "-")
	length, saysAgo := strings.CutSuffix(length, " ago")
	d, err := message.ParseDuration(length)
	isAgo = isAgo || saysAgo
	switch {
	case text == "now":
		return now, nil
	case err != nil && (isAhead || isAgo):
		return time.Time{}, err
	case err != nil || text == "0": // A script's 0 may mean 1970 as well as now.
		t, err := wire.ParseBound(text)
		if err != nil {
			return t, fmt.Errorf("%w; or count from now, as in -2h", err)
		}
		return t, nil
	case isAhead && !isAgo:
		return now.Add(d), nil
	case !isAhead && (isAgo || isPast):
		return now.Add(-d), nil
	}
	return time.Time{}, fmt.Errorf("%.40q could be past or to come; write -%[2]s for that long ago, or +%[2]s for that long from now", text, length)
}

// describeFilters says what a query selects, with its times as they were understood.
func describeFilters(query *message.Query) string {
	var parts []string
	filters := wire.EncodeFilters(query)
	for _, name := range wire.FilterNames() {
		if !filters.Has(name) {
			continue
		}
		value := shellWord(filters.Get(name))
		if strings.HasSuffix(name, "_after") || strings.HasSuffix(name, "_before") {
			t, _ := wire.ParseBound(filters.Get(name)) // It was just written.
			value = formatTime(t, time.Now())
		}
		parts = append(parts, strings.ReplaceAll(name, "_", " ")+" "+value)
	}
	return strings.Join(parts, ", ")
}
