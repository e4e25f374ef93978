package guard

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
	"github.com/delayd/delayd/internal/rocketmq/remoting"
)

// The requests that list a broker's users.
const (
	requestACL1Accounts = 54
	requestACL2Users    = 3005
)

// secrets are those of all of a broker's users, by access key. They are nil if the broker withholds
// them from delayd's user.
type secrets map[string]string

// authenticate returns the secret that the request was signed with, or else a refusal. Only a dry
// run can tell whether that secret is still the broker's.
func (g *Guard) authenticate(ctx context.Context, peer Peer, acl ACL, request *protocol.Frame) (string, refusal, error) {
	accessKey, own := request.Fields[remoting.FieldAccessKey], g.options.Dialer.Credentials
	configured := g.options.Users[accessKey]
	switch {
	case remoting.SignedWith(request, configured):
		return configured, refusal{}, nil
	case accessKey == own.AccessKey && remoting.SignedWith(request, own.SecretKey):
		return own.SecretKey, refusal{}, nil
	}

	var listed secrets
	for _, maxAge := range [...]time.Duration{MaxAge, retryAfter} { // The user or the secret may be new.
		var err error
		if listed, err = g.listedSecrets(ctx, peer, acl, maxAge); err != nil {
			return "", refusal{}, err
		}
		if remoting.SignedWith(request, listed[accessKey]) {
			return listed[accessKey], refusal{}, nil
		}
	}
	switch {
	case listed[accessKey] != "":
		return "", forbid("check signature failed: the secret key is wrong"), nil
	case listed != nil:
		return "", forbid("the broker %s has no user with the access key %.64q; check the key, or create the user", peer.Broker, accessKey), nil
	case configured != "" || accessKey == own.AccessKey:
		return "", forbid("check signature failed: the secret key is wrong, or it has changed and delayd's configuration has the old one"), nil
	default:
		return "", forbid("delayd doesn't know the access key %.64q, so it can't check a delayed message; "+
			"check the key, or add it and its secret to gateway-users in delayd's config file", accessKey), nil
	}
}

// listedSecrets asks for all users at once, so that a made-up key costs the broker nothing.
func (g *Guard) listedSecrets(ctx context.Context, peer Peer, acl ACL, maxAge time.Duration) (secrets, error) {
	listed, err := g.secrets.get(ctx, peer.BrokerAddr, maxAge, func(ctx context.Context) (secrets, time.Duration, error) {
		request := &protocol.Frame{Code: requestACL2Users}
		if acl == ACL1 {
			request = &protocol.Frame{Code: requestACL1Accounts}
		}
		response, err := g.callAsDelayd(ctx, route{brokerAddr: peer.BrokerAddr}, request)
		if err != nil || response.Code != protocol.CodeSuccess {
			return nil, MaxAge, err
		}
		return parseSecrets(acl, response.Body), MaxAge, nil
	})
	if err != nil {
		return nil, fmt.Errorf("delayd can't ask the broker %s for its users: %w", peer.Broker, err)
	}
	return listed, nil
}

// parseSecrets returns nil for a list that it can't read, or whose secrets are left out or masked.
func parseSecrets(acl ACL, body []byte) secrets {
	type user struct{ Username, Password, AccessKey, SecretKey string }
	var list struct {
		Users []user `json:"plainAccessConfigs"`
	}
	var err error
	if acl == ACL1 {
		err = json.Unmarshal(body, &list)
	} else {
		err = json.Unmarshal(body, &list.Users)
	}
	if err != nil || len(list.Users) == 0 {
		return nil
	}
	listed := secrets{}
	for _, u := range list.Users {
		secret := u.Password + u.SecretKey // Each version fills one of the two.
		if strings.Trim(secret, "*") != "" {
			listed[u.Username+u.AccessKey] = secret
		}
	}
	if len(listed) == 0 {
		return nil
	}
	return listed
}
