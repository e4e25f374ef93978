package guard

import (
	"errors"
	"net/netip"
	"time"

	"golang.org/x/time/rate"
)

// Each client has a budget of questions that brokers may answer with a refusal. Once that is spent it
// can put no new ones, so made-up keys and topics fill no cache and flood no broker.
const (
	refusalsPerSecond = 50
	refusalBurst      = 500
)

var errOverBudget = errors.New("too many of this client's requests were refused; check its keys and its topics")

// caller is whose budget a refusal counts against. The key is set only if the request's signature
// was right, so that a stranger behind the same load balancer can't spend a user's budget.
type caller struct {
	addr      netip.Addr
	accessKey string
}

func (g *Guard) overBudget(c caller) bool {
	budget, found := g.budgets.peek(c)
	return found && budget.Tokens() < 1
}

func (g *Guard) charge(c caller) {
	budget, err := g.budgets.use(c, time.Now(), func() *rate.Limiter { return rate.NewLimiter(refusalsPerSecond, refusalBurst) })
	if err == nil {
		budget.Allow()
	}
}
