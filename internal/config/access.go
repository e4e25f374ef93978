package config

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/httpapi/access"
)

const maxTokens = 256

// Exposure says who may reach a listener that asks for no token.
type Exposure struct {
	AllowUnauthenticated bool
	Hosts                []string
}

// AddExposureFlags declares --allow-unauthenticated and --hosts.
func (e *Exposure) AddExposureFlags(flags *pflag.FlagSet) {
	e.AddUnauthenticatedFlag(flags)
	flags.Var(setting.List(&e.Hosts, checkHost), "hosts",
		"host names to answer to without tokens, beside localhost and IP addresses, as `NAME[,NAME]`")
}

// AddUnauthenticatedFlag declares the one setting that a listener needs if it checks no host name.
func (e *Exposure) AddUnauthenticatedFlag(flags *pflag.FlagSet) {
	flags.BoolVar(&e.AllowUnauthenticated, "allow-unauthenticated", e.AllowUnauthenticated,
		"listen beyond loopback without tokens, for anyone who can connect")
}

// CheckExposed refuses a flag's address if it is beyond loopback, unless that was asked for. fix is the error's advice.
func (e *Exposure) CheckExposed(flag, addr, fix string) error {
	if e.AllowUnauthenticated || access.IsLoopback(addr) {
		return nil
	}
	return fmt.Errorf("%s %s is beyond loopback, and would serve anyone who can connect; %s, or add --allow-unauthenticated", flag, addr, fix)
}

// CheckOptionalListen is CheckExposed for a --listen that takes no token, and opens nothing unless it is given.
func (e *Exposure) CheckOptionalListen(addr string) error {
	if addr == "" {
		return nil
	}
	return e.CheckExposed("--listen", addr, "listen on 127.0.0.1")
}

var hostShape = regexp.MustCompile(`^(\*|[\w-]+(\.[\w-]+)*)$`)

func checkHost(host string) error {
	if !hostShape.MatchString(host) {
		return fmt.Errorf("%.80q is not a host name; write one such as delayd.internal, with no scheme or port, or * for any", host)
	}
	return nil
}

// Access says who may call a node's API, and how.
type Access struct {
	Exposure
	AdminToken      string
	TLSCert, TLSKey string

	tokens []token
}

// token is an entry of the config file's tokens section.
type token struct {
	setting.Origin
	name, secret  string
	roles, topics []string
}

func (t *token) keys() []setting.Key {
	return []setting.Key{
		{Name: "token", Value: setting.Text(&t.secret, access.CheckSecret), Required: true, Secret: true},
		{Name: "roles", Value: setting.Distinct(&t.roles, checkRole), Required: true},
		{Name: "topics", Value: setting.Distinct(&t.topics, setting.CheckTopicPattern)},
	}
}

func checkRole(role string) error {
	if !slices.Contains([]access.Role{access.Submit, access.Read, access.Admin}, access.Role(setting.Normalize(role))) {
		return errors.New("a role is submit, read or admin; put a comma between several")
	}
	return nil
}

// checkTokenName doesn't quote the name, which may be the token itself.
func checkTokenName(name string) error {
	if !nameShape.MatchString(name) {
		return errors.New("a token goes by a name of 1 to 64 ASCII letters, digits and _ . -; write `NAME: {token: ..., roles: [...]}`")
	}
	return nil
}

func (a *Access) readTokens(section *yaml.Node) error {
	return setting.ReadNamed(section, maxTokens, checkTokenName, func(name string, line int, node *yaml.Node) (err error) {
		t := token{name: name, topics: []string{"*"}}
		t.Origin, err = setting.ReadKeys(node, line, t.keys())
		a.tokens = append(a.tokens, t)
		return setting.Blame(line, "this token", err) // Its name may be the token itself.
	})
}

// Tokens returns the config file's tokens, and that of --admin-token.
func (a *Access) Tokens() []access.Token {
	var tokens []access.Token
	for _, t := range a.tokens {
		grant := access.Grant{Topics: t.topics}
		for _, role := range t.roles {
			grant.Roles = append(grant.Roles, access.Role(setting.Normalize(role)))
		}
		tokens = append(tokens, access.Token{Secret: t.secret, Grant: grant})
	}
	if a.AdminToken != "" {
		tokens = append(tokens, access.Token{Secret: a.AdminToken, Grant: access.Everything()})
	}
	return tokens
}

func (a *Access) validateAccess(listen string) error {
	if (a.TLSCert == "") != (a.TLSKey == "") {
		return errors.New("--tls-cert and --tls-key go together; give both, with the same file if it holds both")
	}
	owners := map[string]string{a.AdminToken: "--admin-token"}
	for _, t := range a.tokens {
		if owner, taken := owners[t.secret]; taken {
			return setting.ErrorAt(t.LineOf("token"), "%s has the same token as %s, so its rights are unclear; give each its own", t.name, owner)
		}
		owners[t.secret] = t.name
	}
	if len(a.Tokens()) > 0 {
		return nil
	}
	return a.CheckExposed("--listen", listen, "set --admin-token")
}

// Certificate reads the files of --tls-cert and --tls-key as they are now.
func (a *Access) Certificate() (*tls.Certificate, error) {
	chain, err := setting.ReadText(a.TLSCert)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert: %w", err)
	}
	key, err := setting.ReadText(a.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("--tls-key: %w", err)
	}
	certificate, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key are not a certificate and its key (%w); give both as PEM, with no passphrase", err)
	}
	return &certificate, nil
}

// CheckListen accepts an address to listen on.
func CheckListen(addr string) error {
	host, port, splitErr := net.SplitHostPort(addr)
	_, portErr := strconv.ParseUint(port, 10, 16)
	if splitErr != nil || portErr != nil || strings.ContainsAny(host, " /@") {
		return fmt.Errorf("%.80q is not HOST:PORT; write it as %s, or as :7480 for every interface", addr, DefaultListen)
	}
	return nil
}
