package destination

import (
	"context"
	"sync"

	"github.com/delayd/delayd/internal/observe/health"
	"github.com/delayd/delayd/internal/observe/overview"
)

// Survey is what `delayd doctor` has learnt of the destinations of one kind. It changes nothing there.
// Only a kind that has more to tell than [probeEach] does, as RocketMQ has, implements it.
type Survey interface {
	// LookUp asks about the topics that have waiting messages. The map's keys are destinations' names.
	LookUp(ctx context.Context, topics map[string][]string)
	// Judge returns the kind's checks, of which one with no findings had nothing to check.
	// reported are the brokers as the running nodes see them.
	Judge(reported []overview.Broker) []health.Check
	// Reach says how a topic would fare at those of its route's destinations that are of this kind.
	Reach(topic string, route *Route) []Reach
}

// Reach is how a topic's messages would fare at one destination. With the zero value they would arrive.
type Reach struct {
	// Obstacle is what stops them, unless its status is OK. It doesn't name the topic, so that
	// doctor can print one line for all the topics that share it.
	Obstacle health.Finding
	// ToBeCreated is set if the first message will create the topic, and Unknown if it wasn't looked up.
	ToBeCreated, Unknown bool
}

// IsOpen reports whether nothing is known to stop the messages.
func (r Reach) IsOpen() bool { return r.Obstacle.Status == health.OK }

// probeEach makes the Survey of a kind whose destinations are up or down as a whole. check names
// its line in doctor's report. probe returns a problem, or an OK finding whose detail names the
// destination. If all are OK, the report lists those names after allWell.
func probeEach[S Settings](check, allWell string, probe func(S, context.Context) health.Finding) func(context.Context, []Entry) Survey {
	return func(ctx context.Context, entries []Entry) Survey {
		p := probed{check, allWell, entries, make([]health.Finding, len(entries))}
		ctx, cancel := context.WithTimeout(ctx, health.Patience)
		defer cancel()
		var probing sync.WaitGroup
		for i, entry := range entries {
			probing.Go(func() { p.findings[i] = probe(entry.Settings.(S), ctx) }) //nolint:errcheck // A kind gets only its own entries.
		}
		probing.Wait()
		return p
	}
}

// probed has a finding for each entry.
type probed struct {
	check, allWell string
	entries        []Entry
	findings       []health.Finding
}

func (probed) LookUp(context.Context, map[string][]string) {}

func (p probed) Judge([]overview.Broker) []health.Check {
	var names []string
	var problems []health.Finding
	for _, finding := range p.findings {
		if finding.Status == health.OK {
			names = append(names, finding.Detail)
		} else {
			problems = append(problems, finding)
		}
	}
	return []health.Check{{Name: p.check, Findings: orListed(problems, p.allWell, names)}}
}

func (p probed) Reach(_ string, route *Route) []Reach {
	for i, entry := range p.entries {
		if entry.Name == route.To[0] && p.findings[i].Status == health.Problem {
			return []Reach{{Obstacle: p.findings[i].CausedBy(health.DestinationDown)}}
		}
	}
	return nil
}

// orListed returns the findings, or else one that lists what is well, if anything is.
func orListed(findings []health.Finding, allWell string, names []string) []health.Finding {
	if len(names) == 0 {
		return findings
	}
	return health.OrOK(findings, "%s: %s", allWell, health.Some(names))
}
