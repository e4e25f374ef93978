package httpapi

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/delayd/delayd/internal/httpapi/access"
	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/internal/intake"
)

// anyone is the role of a route that needs no token. Such a route is never refused for overload.
const anyone access.Role = "anyone"

// caller stands for all who hold one token, or for everybody if the node has no tokens.
type caller struct {
	access.Grant
	callerBudgets
	// intake is limited to the token's topics.
	intake *intake.Scoped
}

func newCallers(tokens []access.Token, in *intake.Intake) []caller {
	if len(tokens) == 0 {
		tokens = []access.Token{{Grant: access.Everything()}}
	}
	node, callers := newBudgets(), make([]caller, len(tokens))
	for i, token := range tokens {
		callers[i] = caller{token.Grant, node.forCaller(), in.Within(token.Scope())}
	}
	return callers
}

// authorize returns the caller, if its token allows the route and the path's topic. It reads only
// headers, so a request with no valid token takes nothing from the budgets.
func (s *server) authorize(route *route, w http.ResponseWriter, r *http.Request) (*caller, error) {
	c, err := s.identify(w, r)
	switch {
	case err != nil:
		return nil, err
	case !c.Has(route.role):
		return nil, forbidden("this call needs the role %s, which the token lacks; use another, or add the role to it", route.role)
	case route.wholeNode != "" && !c.Scope().IsAll():
		return nil, forbidden("%s; use a token that covers every topic", route.wholeNode)
	case r.PathValue("topic") != "":
		return c, c.intake.CheckTopic(r.PathValue("topic"))
	}
	return c, nil
}

func (s *server) identify(w http.ResponseWriter, r *http.Request) (*caller, error) {
	if len(s.keyring) == 0 {
		if err := access.CheckBrowser(r, s.hosts); err != nil {
			return nil, wire.NewProblem(http.StatusForbidden, wire.CodeCrossOrigin, err.Error())
		}
		return &s.callers[0], nil
	}
	challenge, detail := `Bearer realm="delayd"`, "this node needs a token; send it in the header Authorization: Bearer TOKEN"
	if scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		if i := s.keyring.Find(strings.TrimSpace(secret)); i >= 0 {
			return &s.callers[i], nil
		}
		challenge, detail = challenge+`, error="invalid_token"`, "this node doesn't know the token; check it against the node's settings"
	}
	w.Header().Set("WWW-Authenticate", challenge)
	return nil, wire.NewProblem(http.StatusUnauthorized, wire.CodeUnauthorized, detail)
}

// outOfScope words the intake's refusal for the holder of a token.
func outOfScope(err *intake.ScopeError) *wire.Problem {
	problem := forbidden("%s: the token doesn't cover %.127q, but only %.200s; use another, or add the topic to it",
		err.Field, err.Topic, strings.Join(err.Scope.Patterns(), ", "))
	problem.Field = err.Field // The client then reports a *message.InvalidError, which fails just that message of a batch.
	return problem
}

func forbidden(format string, args ...any) *wire.Problem {
	return wire.NewProblem(http.StatusForbidden, wire.CodeForbidden, fmt.Sprintf(format, args...))
}
