// Package health has the findings that `delayd doctor` prints, and what its checks share. The
// checks themselves are in packages doctor and destination.
package health

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"
)

const (
	// Patience is how long a server has to show that it is there.
	Patience = 3 * time.Second
	// maxAsking bounds the requests that one step has under way.
	maxAsking = 16
	// maxNames bounds the names in one finding.
	maxNames = 3
)

// Status is how a check came out. A greater one is worse.
type Status int

// The statuses.
const (
	OK Status = iota
	NotChecked
	// Warning is a risk, or a delay that someone chose or that is passing.
	Warning
	// Problem means that messages are or will be refused, held up or lost until someone acts.
	Problem
)

func (s Status) String() string { return [...]string{"ok", "not checked", "warning", "problem"}[s] }

// MarshalText gives the status as the JSON has it.
func (s Status) MarshalText() ([]byte, error) {
	return []byte(strings.ReplaceAll(s.String(), " ", "_")), nil
}

// Cause says why messages wait. Scripts branch on it, so the values never change.
type Cause string

// The causes. The manual describes each, with the checks of doctor.
const (
	Paused          Cause = "paused"
	RateLimited     Cause = "rate_limited"
	NoOwner         Cause = "no_owner"
	NoRoute         Cause = "no_route"
	DestinationDown Cause = "destination_down"
	Retrying        Cause = "retrying"
	BehindKey       Cause = "behind_order_key"
	Backlog         Cause = "backlog"
)

// Finding is one line of the report. Its text may quote users and servers, so escape it for a terminal.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	// Cause is set by the checks of routes and of overdue messages.
	Cause  Cause  `json:"cause,omitempty"`
	Detail string `json:"detail"`
	// Fix is set on every warning and problem.
	Fix string `json:"fix,omitempty"`
}

// Check is a named group of findings, such as "brokers".
type Check struct {
	Name     string
	Findings []Finding
}

// Finding returns a finding with this status.
func (s Status) Finding(format string, args ...any) Finding {
	return Finding{Status: s, Detail: fmt.Sprintf(format, args...)}
}

// Only returns a list of one finding with this status.
func (s Status) Only(format string, args ...any) []Finding {
	return []Finding{s.Finding(format, args...)}
}

// FixedBy returns the finding with its fix.
func (f Finding) FixedBy(format string, args ...any) Finding {
	f.Fix = fmt.Sprintf(format, args...)
	return f
}

// CausedBy returns the finding with its cause.
func (f Finding) CausedBy(cause Cause) Finding {
	f.Cause = cause
	return f
}

// OrOK returns the findings, or else says what is well.
func OrOK(findings []Finding, format string, args ...any) []Finding {
	if len(findings) > 0 {
		return findings
	}
	return OK.Only(format, args...)
}

// Some lists the first few names.
func Some[T string | int](names []T) string {
	shown := make([]string, min(len(names), maxNames))
	for i := range shown {
		shown[i] = fmt.Sprint(names[i])
	}
	if len(names) > maxNames {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(names)-maxNames)
	}
	return strings.Join(shown, ", ")
}

// Briefly returns a network error's text without the address, which the finding has already.
func Briefly(err error) string {
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() || errors.Is(err, context.DeadlineExceeded) {
		return "no answer in time"
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return strings.TrimPrefix(failed.Err.Error(), "connect: ")
	}
	return err.Error()
}

// ForEach visits the items concurrently, a bounded number at a time.
func ForEach[T any](items []T, visit func(T)) {
	var visits sync.WaitGroup
	slots := make(chan struct{}, maxAsking)
	for _, item := range items {
		slots <- struct{}{}
		visits.Go(func() {
			defer func() { <-slots }()
			visit(item)
		})
	}
	visits.Wait()
}
