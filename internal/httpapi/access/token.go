// Package access decides who may call a node: tokens, with their roles and
// topics, and the rules that protect a node which has none.
package access

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/delayd/delayd/internal/intake/topicset"
)

// Role is a kind of call.
type Role string

// The roles. Admin includes the other two.
const (
	Submit Role = "submit"
	Read   Role = "read"
	Admin  Role = "admin"
)

// Grant is what the holder of a token may do.
type Grant struct {
	Roles []Role
	// Topics are names, in which * stands for any run of characters.
	Topics []string
}

// Everything is the grant with no restriction.
func Everything() Grant {
	return Grant{Roles: []Role{Admin}, Topics: []string{"*"}}
}

// Has reports whether the grant includes the role.
func (g *Grant) Has(role Role) bool {
	return slices.Contains(g.Roles, Admin) || slices.Contains(g.Roles, role)
}

// Scope returns the topics that the grant covers.
func (g *Grant) Scope() topicset.Set {
	return topicset.Of(g.Topics...)
}

// Token is a bearer token and its grant.
type Token struct {
	Secret string
	Grant
}

const (
	minSecretBytes = 16
	maxSecretBytes = 512
)

// secretShape is what RFC 6750 allows.
var secretShape = regexp.MustCompile(`^[\w.~+/-]+=*$`)

// CheckSecret accepts a token's text. Its error never quotes it.
func CheckSecret(secret string) error {
	const fix = "make one with `openssl rand -hex 32`"
	if len(secret) < minSecretBytes || len(secret) > maxSecretBytes {
		return fmt.Errorf("a token has %d to %d characters; %s", minSecretBytes, maxSecretBytes, fix)
	}
	if !secretShape.MatchString(secret) {
		return errors.New("a token has only ASCII letters, digits and - . _ ~ + /, and = at its end; " + fix)
	}
	return nil
}

// Keyring recognises tokens. It keeps only their digests, so a comparison can't reveal a token's length.
type Keyring [][sha256.Size]byte

// NewKeyring returns the keyring of the tokens.
func NewKeyring(tokens []Token) Keyring {
	keyring := make(Keyring, len(tokens))
	for i, token := range tokens {
		keyring[i] = sha256.Sum256([]byte(token.Secret))
	}
	return keyring
}

// Find returns the index of the token with this secret, or -1. It takes constant time, so
// timing it tells nothing of which one matched, or how nearly.
func (k Keyring) Find(secret string) int {
	digest, found := sha256.Sum256([]byte(secret)), -1
	for i := range k {
		found = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(k[i][:], digest[:]), i, found)
	}
	return found
}
