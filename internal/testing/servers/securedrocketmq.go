package servers

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

// The administrator of a [NewSecuredCluster].
const (
	AccessKey = "delayd-test"
	SecretKey = "not-a-real-secret"
)

// NewSecuredCluster starts a cluster for one test alone. Its one broker, broker-a, takes only
// requests that are signed with [SecretKey]. Its servers take only TLS, unless certificates is nil.
func NewSecuredCluster(tb testing.TB, version Version, certificates *Certificates, brokerSettings ...string) *Cluster {
	tb.Helper()
	dialer := remoting.Dialer{Credentials: remoting.Credentials{AccessKey: AccessKey, SecretKey: SecretKey}}
	javaOptions := []string{plainText, quickCompiler}
	if certificates != nil {
		dialer.TLS = certificates.client
		javaOptions = []string{
			"-Dtls.server.mode=enforcing", "-Dtls.test.mode.enable=false",
			"-Dtls.server.certPath=" + certificates.Cert, "-Dtls.server.keyPath=" + certificates.Key,
			quickCompiler, "-Dtls.enable=true", // The broker is a client of the name server.
		}
	}
	c := newCluster(tb, version, javaOptions...)
	c.dialer = dialer
	c.AddSecuredBroker(tb, "broker-a", brokerSettings...)
	return c
}

// AddSecuredBroker is [Cluster.AddBroker] for a [NewSecuredCluster]. The broker knows only the
// administrator, so add it before any user.
func (c *Cluster) AddSecuredBroker(tb testing.TB, name string, settings ...string) *Broker {
	tb.Helper()
	b := c.newBroker(name)
	if c.version == V4 {
		b.settings = []string{"aclEnable=true"}
		accounts := fmt.Appendf(nil, "accounts:\n- accessKey: %s\n  secretKey: %s\n  admin: true\n", AccessKey, SecretKey)
		must(tb, os.MkdirAll(filepath.Join(b.home, "conf"), 0o750))
		must(tb, os.WriteFile(filepath.Join(b.home, "conf", "plain_acl.yml"), accounts, 0o600))
	} else {
		b.settings = []string{
			"authenticationEnabled=true",
			"authenticationMetadataProvider=org.apache.rocketmq.auth.authentication.provider.LocalAuthenticationMetadataProvider",
			"authorizationEnabled=true",
			"authorizationMetadataProvider=org.apache.rocketmq.auth.authorization.provider.LocalAuthorizationMetadataProvider",
			fmt.Sprintf(`initAuthenticationUser={"username":%q,"password":%q}`, AccessKey, SecretKey),
		}
	}
	b.settings = append(b.settings, settings...)
	b.Start(tb)
	tb.Cleanup(func() { b.Kill() }) // A restart replaces the process.
	return b
}

// TLS is what a client needs to trust a [NewSecuredCluster].
func (c *Cluster) TLS() *tls.Config { return c.dialer.TLS }

// Rights say what a user may do with each topic and consumer group, by its name, in
// the words of ACL 2.0: "Pub", "Sub" or "Get", or several with commas between them.
// All else is denied. ACL 1.0 has no Get, and asks for no right in its place.
type Rights struct{ Topics, Groups map[string]string }

// AddUser gives every broker of a [NewSecuredCluster] a user who is no administrator.
// The user's secret is [SecretKey]. RocketMQ 4 wants a name of at least 7 characters.
func (c *Cluster) AddUser(tb testing.TB, name string, rights Rights) {
	tb.Helper()
	const createAccount, createUser, createACL = 50, 3001, 3006
	for _, b := range c.Brokers {
		if c.version == V4 {
			b.Call(tb, &protocol.Frame{Code: createAccount, Fields: rights.account(name)})
			c.awaitLogin(tb, b, name)
			continue
		}
		b.Call(tb, &protocol.Frame{
			Code: createUser, Fields: protocol.Fields{"username": name},
			Body: fmt.Appendf(nil, `{"password":%q,"userType":"Normal"}`, SecretKey),
		})
		if entries := rights.policyEntries(); entries != "" {
			b.Call(tb, &protocol.Frame{
				Code: createACL, Fields: protocol.Fields{"subject": "User:" + name},
				Body: fmt.Appendf(nil, `{"subject":"User:%s","policies":[{"policyType":"Custom","entries":[%s]}]}`, name, entries),
			})
		}
	}
}

// awaitLogin waits for RocketMQ 4 to read the file that it has written the account to.
func (c *Cluster) awaitLogin(tb testing.TB, b *Broker, name string) {
	tb.Helper()
	dialer := c.dialer
	dialer.Credentials.AccessKey = name
	client := dialer.NewClient(b.Addr())
	defer client.Close()
	WaitFor(tb, "the broker to know "+name, func() bool {
		response, err := client.Call(tb.Context(), protocol.Probe())
		return err == nil && response.Code == protocol.CodeSuccess
	})
}

// account is the user as ACL 1.0 takes one.
func (r Rights) account(name string) protocol.Fields {
	fields := protocol.Fields{"accessKey": name, "secretKey": SecretKey, "admin": "false", "defaultTopicPerm": "DENY", "defaultGroupPerm": "DENY"}
	for field, resources := range map[string]map[string]string{"topicPerms": r.Topics, "groupPerms": r.Groups} {
		var permissions []string
		for resource, actions := range resources {
			words := slices.DeleteFunc(strings.Split(strings.ToUpper(actions), ","), func(word string) bool { return word == "GET" })
			permissions = append(permissions, resource+"="+cmp.Or(strings.Join(words, "|"), "DENY"))
		}
		if len(permissions) > 0 {
			fields[field] = strings.Join(permissions, ",")
		}
	}
	return fields
}

// policyEntries are the rights as ACL 2.0 takes them: JSON objects, with commas between them.
func (r Rights) policyEntries() string {
	var entries []string
	for kind, resources := range map[string]map[string]string{"Topic": r.Topics, "Group": r.Groups} {
		for resource, actions := range resources {
			entries = append(entries, fmt.Sprintf(`{"resource":"%s:%s","actions":["%s"],"decision":"Allow"}`,
				kind, resource, strings.ReplaceAll(actions, ",", `","`)))
		}
	}
	return strings.Join(entries, ",")
}
