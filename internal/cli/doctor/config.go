package doctor

import (
	"cmp"
	"crypto/x509"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/destination"
	"github.com/delayd/delayd/internal/httpapi/access"
	"github.com/delayd/delayd/internal/observe/health"
	"github.com/delayd/delayd/internal/spelling"
)

// renewBefore is how long before its end a certificate is worth a warning.
const renewBefore = 14 * 24 * time.Hour

// configFacts are what the settings show, without asking any server.
type configFacts struct {
	Deployment
	routing config.Routing
	// whole is set if the settings are meant as all of a node's, and not only as a way to Redis or RocketMQ.
	whole bool
	// err is why a node would refuse to start.
	err         error
	certificate *x509.Certificate
	now         time.Time
}

func readConfig(d Deployment) configFacts {
	c := configFacts{Deployment: d, routing: d.Settings.Routing(), now: time.Now()}
	c.whole = d.File != "" || len(c.routing.Destinations) > 0 && d.Settings.Redis != ""
	c.err = d.Settings.ValidateDev()
	if c.whole {
		c.err = d.Settings.ValidateServe()
	}
	if d.Settings.TLSCert != "" && c.err == nil {
		pair, err := d.Settings.Certificate()
		c.err = err
		if err == nil {
			c.certificate = pair.Leaf
		}
	}
	return c
}

// knowsRoutes reports whether the routes are valid, and so presumably those that the nodes use.
func (c *configFacts) knowsRoutes() bool {
	return len(c.routing.Destinations) > 0 && cmp.Or(c.FileErr, c.err) == nil
}

func (c *configFacts) judge() (findings []health.Finding) {
	for _, name := range c.UnknownVariables {
		findings = append(findings, health.Warning.Finding("the variable %s is no setting, so it is ignored", name).
			FixedBy("check its spelling, or unset it"))
	}
	switch {
	case c.FileErr != nil:
		broken := fromText(health.Problem, c.FileErr.Error(), "correct the file, or the path in --config")
		return append(findings, broken, health.NotChecked.Finding("the other checks go on without the file"))
	case c.err != nil:
		return append(findings, fromText(health.Problem, c.err.Error(), "correct that setting"))
	}
	findings = append(findings, c.judgeAccess()...)
	if !c.whole {
		return append(findings, health.NotChecked.Finding("give all the flags of `delayd serve`, or its --config, to check them"))
	}
	var counts []string
	for _, kind := range destination.Kinds() {
		counts = append(counts, count(len(c.routing.OfKind(kind)), kind.Noun))
	}
	return health.OrOK(findings, "a node would accept it: %s and %s", strings.Join(counts, ", "), count(len(c.routing.Routes), "route"))
}

func (c *configFacts) judgeAccess() (findings []health.Finding) {
	switch exposed := !access.IsLoopback(c.Settings.Listen); {
	case exposed && len(c.Settings.Tokens()) == 0:
		findings = append(findings, health.Warning.Finding("anyone who can connect to %s may read, send and cancel messages", c.Settings.Listen).
			FixedBy("set --admin-token"))
	case exposed && c.Settings.TLSCert == "":
		findings = append(findings, health.Warning.Finding("tokens and messages reach %s in the clear, unless a proxy adds TLS", c.Settings.Listen).
			FixedBy("set --tls-cert and --tls-key"))
	}
	if c.certificate == nil {
		return findings
	}
	const renew = "renew it; a running node picks the new one up"
	switch left := c.certificate.NotAfter.Sub(c.now); {
	case left < 0:
		findings = append(findings, health.Problem.Finding("the certificate of --tls-cert expired %s ago", spelling.Roughly(-left)).FixedBy(renew))
	case left < renewBefore:
		findings = append(findings, health.Warning.Finding("the certificate of --tls-cert expires in %s", spelling.Roughly(left)).FixedBy(renew))
	}
	return findings
}
