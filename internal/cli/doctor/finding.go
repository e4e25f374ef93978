package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/delayd/delayd/internal/spelling"
)

const (
	// maxFindings bounds the findings of one check, and maxNames the names in one finding.
	maxFindings = 10
	maxNames    = 3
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

// Finding is one line of the report. Its text may hold users' and servers' own.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	// Cause is set by the checks of routes and of overdue messages.
	Cause  Cause  `json:"cause,omitempty"`
	Detail string `json:"detail"`
	// Fix is set on every warning and problem.
	Fix string `json:"fix,omitempty"`
}

func found(status Status, format string, args ...any) Finding {
	return Finding{Status: status, Detail: fmt.Sprintf(format, args...)}
}

func (f Finding) fixedBy(format string, args ...any) Finding {
	f.Fix = fmt.Sprintf(format, args...)
	return f
}

func (f Finding) causedBy(cause Cause) Finding {
	f.Cause = cause
	return f
}

func only(status Status, format string, args ...any) []Finding {
	return []Finding{found(status, format, args...)}
}

// orOK returns the findings, or else says what is well.
func orOK(findings []Finding, format string, args ...any) []Finding {
	if len(findings) > 0 {
		return findings
	}
	return only(OK, format, args...)
}

// fromText splits one of delayd's errors, which give the cause and then the fix. Others' have no fix.
func fromText(status Status, text, otherFix string) Finding {
	cause, fix, _ := strings.Cut(text, "; ")
	return Finding{Status: status, Detail: cause, Fix: cmp.Or(fix, otherFix)}
}

// check names a check's findings, and keeps the worst of them.
func check(name string, findings []Finding) []Finding {
	findings = slices.SortedStableFunc(slices.Values(findings), func(a, b Finding) int { return cmp.Compare(b.Status, a.Status) })
	if len(findings) > maxFindings+1 {
		rest := found(findings[maxFindings].Status, "and %d more findings", len(findings)-maxFindings)
		findings = append(findings[:maxFindings], rest.fixedBy("deal with those above, and run doctor again"))
	}
	for i := range findings {
		findings[i].Check = name
	}
	return findings
}

// grouping collects the topics that share a finding, so that one outage is one line.
type grouping struct {
	findings []Finding
	topics   map[Finding][]string
}

func (g *grouping) add(topic string, finding Finding) {
	if g.topics == nil {
		g.topics = map[Finding][]string{}
	}
	if g.topics[finding] == nil {
		g.findings = append(g.findings, finding)
	}
	g.topics[finding] = append(g.topics[finding], topic)
}

// described puts before each finding the names of its topics, and what describe says of them.
func (g *grouping) described(describe func(topics []string) string) []Finding {
	findings := slices.Clone(g.findings)
	for i, finding := range findings {
		topics := g.topics[finding]
		findings[i].Detail = fmt.Sprintf("%s (%s): %s", some(topics), describe(topics), finding.Detail)
	}
	return findings
}

// some lists the first few names.
func some[T string | int](names []T) string {
	shown := make([]string, min(len(names), maxNames))
	for i := range shown {
		shown[i] = fmt.Sprint(names[i])
	}
	if len(names) > maxNames {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(names)-maxNames)
	}
	return strings.Join(shown, ", ")
}

var count = spelling.Plural

// briefly leaves out of a network error the address, which the finding has already.
func briefly(err error) string {
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() || errors.Is(err, context.DeadlineExceeded) {
		return "no answer in time"
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return strings.TrimPrefix(failed.Err.Error(), "connect: ")
	}
	return err.Error()
}
