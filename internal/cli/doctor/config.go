package doctor

import (
	"cmp"
	"crypto/x509"
	"time"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/httpapi/access"
	"github.com/delayd/delayd/internal/spelling"
)

// renewBefore is how long before its end a certificate is worth a warning.
const renewBefore = 14 * 24 * time.Hour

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
	c.whole = d.File != "" || c.hasDestination() && d.Settings.Redis != ""
	if c.err = d.Settings.ValidateDev(); c.whole {
		c.err = d.Settings.ValidateServe()
	}
	if d.Settings.TLSCert != "" && c.err == nil {
		pair, err := d.Settings.Certificate()
		if c.err = err; err == nil {
			c.certificate = pair.Leaf
		}
	}
	return c
}

func (c *configFacts) hasDestination() bool {
	return len(c.routing.Clusters)+len(c.routing.Webhooks) > 0
}

// knowsRoutes reports whether the routes can be taken for the nodes' own.
func (c *configFacts) knowsRoutes() bool {
	return c.hasDestination() && cmp.Or(c.FileErr, c.err) == nil
}

func (c *configFacts) judge() (findings []Finding) {
	for _, name := range c.UnknownVariables {
		findings = append(findings, found(Warning, "the variable %s is no setting, so it is ignored", name).fixedBy("check its spelling, or unset it"))
	}
	switch {
	case c.FileErr != nil:
		broken := fromText(Problem, c.FileErr.Error(), "correct the file, or the path in --config")
		return append(findings, broken, found(NotChecked, "the other checks go on without the file"))
	case c.err != nil:
		return append(findings, fromText(Problem, c.err.Error(), "correct that setting"))
	}
	findings = append(findings, c.judgeAccess()...)
	if !c.whole {
		return append(findings, found(NotChecked, "give all the flags of `delayd serve`, or its --config, to check them"))
	}
	return orOK(findings, "a node would accept it: %s, %s and %s",
		count(len(c.routing.Clusters), "cluster"), count(len(c.routing.Webhooks), "webhook"), count(len(c.routing.Routes), "route"))
}

func (c *configFacts) judgeAccess() (findings []Finding) {
	switch exposed := !access.IsLoopback(c.Settings.Listen); {
	case exposed && len(c.Settings.Tokens()) == 0:
		findings = append(findings, found(Warning, "anyone who can connect to %s may read, send and cancel messages", c.Settings.Listen).
			fixedBy("set --admin-token"))
	case exposed && c.Settings.TLSCert == "":
		findings = append(findings, found(Warning, "tokens and messages reach %s in the clear, unless a proxy adds TLS", c.Settings.Listen).
			fixedBy("set --tls-cert and --tls-key"))
	}
	if c.certificate == nil {
		return findings
	}
	const renew = "renew it; a running node picks the new one up"
	switch left := c.certificate.NotAfter.Sub(c.now); {
	case left < 0:
		findings = append(findings, found(Problem, "the certificate of --tls-cert expired %s ago", spelling.Roughly(-left)).fixedBy(renew))
	case left < renewBefore:
		findings = append(findings, found(Warning, "the certificate of --tls-cert expires in %s", spelling.Roughly(left)).fixedBy(renew))
	}
	return findings
}
