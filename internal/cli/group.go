package cli

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/destination"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
)

func (a *app) groupCommand() *cobra.Command {
	var (
		nameServers []string
		login       destination.Login
		topic       string
		pin         int
		asJSON      bool
	)
	command := &cobra.Command{
		Use:   "group GROUP",
		Short: "Show who reads each queue of a topic, and how far behind",
		Long: `Shows a consumer group's members, and for each queue of a topic its owner, its
lag and the age of its oldest unread message. It flags queues that nobody reads.
It works for any group, in Go or Java, and doesn't join it.`,
		Example: `  delayd group audit --topic orders --rocketmq namesrv:9876
  delayd group audit --topic orders --pin 1    # read from the slaves`,
		Args: arguments("GROUP"),
		RunE: func(command *cobra.Command, args []string) error {
			if err := mqgroup.CheckGroup(args[0]); err != nil {
				return usageError{err}
			}
			if topic == "" {
				return usagef("say which topic: --topic TOPIC")
			}
			dialer, err := dialerOf(&login)
			if err != nil {
				return err
			}
			client, err := mqgroup.New(args[0], "", nameServers, dialer)
			if err != nil {
				return err
			}
			defer client.Close()
			if command.Flags().Changed("pin") {
				if err := client.Pin(command.Context(), topic, int64(pin)); err != nil {
					return withBrokerHint(err)
				}
				a.hint("On the brokers of %s, the group now reads from the broker id %d.", topic, pin)
			}
			view, err := client.Inspect(command.Context(), topic)
			if err != nil {
				return withBrokerHint(err)
			}
			return a.printTabular(newGroupReport(args[0], topic, view, time.Now()), asJSON)
		},
	}
	flags := command.Flags()
	addBrokerFlags(flags, &nameServers, &login)
	flags.Var(setting.Text(&topic, mqgroup.CheckTopic), "topic", "the `TOPIC`")
	flags.Var(setting.Int(&pin, 0, math.MaxInt32), "pin", "first have the brokers send the group's reads to this broker `ID`; 0 is the master")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	setting.Scope(flags, "group", "pin")
	return command
}

// groupReport is what "delayd group" prints, as a table or as JSON.
type groupReport struct {
	Group   string        `json:"group"`
	Topic   string        `json:"topic"`
	Members []groupMember `json:"members"`
	Queues  []groupQueue  `json:"queues"`
	Unread  []string      `json:"unread"`
}

type groupMember struct {
	ID      string `json:"id"`
	DelayMs *int64 `json:"delay_ms,omitempty"`
	Error   string `json:"error,omitempty"`
}

type groupQueue struct {
	Queue  string   `json:"queue"`
	Owners []string `json:"owners"`
	// Offset is absent if the group has saved none.
	Offset      *int64 `json:"offset,omitempty"`
	Lag         int64  `json:"lag"`
	Expired     int64  `json:"expired,omitempty"`
	OldestAgeMs *int64 `json:"oldest_unread_age_ms,omitempty"`
	OverdueMs   int64  `json:"overdue_ms,omitempty"`
	Error       string `json:"error,omitempty"`
	unread      bool
}

// offsetSlack keeps a queue from seeming overdue only because its reader saves its offset once a second.
const offsetSlack = 2 * time.Second

func newGroupReport(group, topic string, view mqgroup.View, now time.Time) *groupReport {
	r := &groupReport{Group: group, Topic: topic, Members: []groupMember{}, Queues: []groupQueue{}, Unread: []string{}}
	delays := map[string]time.Duration{}
	for _, m := range view.Members {
		member := groupMember{ID: m.ID, Error: errorText(m.Err)}
		if m.Delay != nil {
			member.DelayMs, delays[m.ID] = new(m.Delay.Milliseconds()), *m.Delay
		}
		r.Members = append(r.Members, member)
	}
	for _, v := range view.Queues {
		q := groupQueue{
			Queue: mqgroup.QueueName(&v.Queue), Owners: append([]string{}, v.Owners...), Lag: v.Lag, Expired: v.Expired,
			Error: errorText(v.Err), unread: view.Unread(v),
		}
		if v.Saved {
			q.Offset = &v.Offset
		}
		if !v.OldestUnread.IsZero() {
			age := max(0, now.Sub(v.OldestUnread))
			q.OldestAgeMs = new(age.Milliseconds())
			if delay, delayed := delays[cmp.Or(v.Owners...)]; delayed && age > delay+offsetSlack {
				q.OverdueMs = (age - delay).Milliseconds()
			}
		}
		r.Queues = append(r.Queues, q)
		if q.unread {
			r.Unread = append(r.Unread, q.Queue)
		}
	}
	return r
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func roughMs(ms *int64) string {
	if ms == nil {
		return "-"
	}
	return roughly(time.Duration(*ms) * time.Millisecond)
}

func (r *groupReport) writeTo(t table) {
	if len(r.Members) == 0 {
		t.row(fmt.Sprintf("The group %s has no members.", r.Group))
	} else {
		t.row("MEMBER", "DELAY")
	}
	for _, m := range r.Members {
		if m.Error == "" {
			t.row(m.ID, roughMs(m.DelayMs))
		} else {
			t.row(m.ID, "?", "its queues are unknown: "+m.Error)
		}
	}
	t.row()
	t.row("QUEUE", "OWNER", "LAG", "OLDEST UNREAD", "NOTE")
	for _, q := range r.Queues {
		owner, lag := cmp.Or(strings.Join(q.Owners, " "), "?"), strconv.FormatInt(q.Lag, 10)
		if q.unread {
			owner = "(nobody)"
		}
		if q.Error != "" {
			lag = "?"
		}
		t.row(q.Queue, owner, lag, roughMs(q.OldestAgeMs), q.notes())
	}
}

func (q groupQueue) notes() string {
	var notes []string
	for _, note := range []struct {
		applies bool
		text    string
	}{
		{q.unread, "UNREAD: nobody reads it"},
		{len(q.Owners) > 1, "READ TWICE: its owners' strategies or ids disagree"},
		{q.OverdueMs > 0, "overdue by " + roughMs(&q.OverdueMs)},
		{q.Expired > 0, fmt.Sprintf("%d were deleted unread", q.Expired)},
		{q.Offset == nil && q.Error == "", "no offset is saved"},
		{q.Error != "", q.Error},
	} {
		if note.applies {
			notes = append(notes, note.text)
		}
	}
	return cmp.Or(strings.Join(notes, "; "), "-")
}
