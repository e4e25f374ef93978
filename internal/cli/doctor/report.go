package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/delayd/delayd/internal/observe/health"
	"github.com/delayd/delayd/internal/spelling"
)

// maxFindings bounds the findings of one check.
const maxFindings = 10

var count = spelling.Plural

// fromText splits one of delayd's errors, which give the cause and then the fix. Others' have no fix.
func fromText(status health.Status, text, otherFix string) health.Finding {
	cause, fix, _ := strings.Cut(text, "; ")
	return health.Finding{Status: status, Detail: cause, Fix: cmp.Or(fix, otherFix)}
}

// check labels findings with their check's name, sorts them worst first, and bounds their number.
func check(name string, findings []health.Finding) []health.Finding {
	findings = slices.SortedStableFunc(slices.Values(findings), func(a, b health.Finding) int { return cmp.Compare(b.Status, a.Status) })
	if len(findings) > maxFindings+1 {
		rest := findings[maxFindings].Status.Finding("and %d more findings", len(findings)-maxFindings)
		findings = append(findings[:maxFindings], rest.FixedBy("deal with those above, and run doctor again"))
	}
	for i := range findings {
		findings[i].Check = name
	}
	return findings
}

// grouping collects the topics that share a finding, so that one outage is one line.
type grouping struct {
	findings []health.Finding
	topics   map[health.Finding][]string
}

func (g *grouping) add(topic string, finding health.Finding) {
	if g.topics == nil {
		g.topics = map[health.Finding][]string{}
	}
	if g.topics[finding] == nil {
		g.findings = append(g.findings, finding)
	}
	g.topics[finding] = append(g.topics[finding], topic)
}

// described returns the findings, each starting with its topics and what describe says of them.
func (g *grouping) described(describe func(topics []string) string) []health.Finding {
	findings := slices.Clone(g.findings)
	for i, finding := range findings {
		topics := g.topics[finding]
		findings[i].Detail = fmt.Sprintf("%s (%s): %s", health.Some(topics), describe(topics), finding.Detail)
	}
	return findings
}
