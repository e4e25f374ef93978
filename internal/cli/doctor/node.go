package doctor

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/internal/observe/health"
	"github.com/delayd/delayd/internal/observe/overview"
	"github.com/delayd/delayd/message"
)

const (
	// readyTimeout outlasts the node's own wait for Redis, so that its answer is heard.
	readyTimeout = health.Patience + time.Second
	// maxAnswerBytes is above the largest page, even if JSON must escape its every byte.
	maxAnswerBytes = 64 << 20
)

var errNotDelayd = errors.New("the answer is not delayd's")

// Node reads a node's API. Unlike package client it never retries, since a failure is what it looks for.
type Node struct {
	url, token string
	http       *http.Client
}

// NewNode takes a URL that package client accepts. It connects to nothing.
func NewNode(serverURL, token string, trust *tls.Config) *Node {
	return &Node{url: strings.TrimRight(serverURL, "/"), token: token, http: &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trust},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// get fails with a [*wire.Problem] if delayd itself refused.
func get[T any](ctx context.Context, n *Node, path string, decode func([]byte) (T, error)) (answer T, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, n.url+path, nil)
	if err != nil {
		return answer, errors.Unwrap(err) // The error itself quotes the URL.
	}
	if n.token != "" {
		request.Header.Set("Authorization", "Bearer "+n.token)
	}
	response, err := n.http.Do(request)
	if err != nil {
		return answer, errors.Unwrap(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return answer, err
	}
	if response.StatusCode == http.StatusOK {
		if decoded, err := decode(body); err == nil {
			return decoded, nil
		}
	} else if problem := wire.DecodeProblem(body); problem != nil {
		return answer, problem
	}
	// The body is not shown: a proxy's page can quote the request.
	return answer, fmt.Errorf("%w: it has the status %d", errNotDelayd, response.StatusCode)
}

func (n *Node) cluster(ctx context.Context) (overview.Cluster, error) {
	return get(ctx, n, "/v1/cluster", func(body []byte) (cluster overview.Cluster, err error) {
		err = json.Unmarshal(body, &cluster)
		if cluster.Shards < 1 {
			err = errNotDelayd
		}
		return cluster, err
	})
}

// Stats reads the counts of every topic.
func (n *Node) Stats(ctx context.Context) (message.Stats, error) {
	return get(ctx, n, "/v1/stats", wire.DecodeStats)
}

// List reads a first page of messages. It uses only the query's topic, state and limit.
func (n *Node) List(ctx context.Context, q message.Query) (message.Page, error) {
	query := url.Values{"topic": {q.Topic}, "state": {string(q.State)}, "limit": {strconv.Itoa(q.Limit)}}
	return get(ctx, n, "/v1/messages?"+query.Encode(), wire.DecodePage)
}

type nodeFacts struct {
	host string
	// answered is set if it is a node, ready or not.
	answered bool
	err      error
}

func (n *Node) askReady(ctx context.Context) *nodeFacts {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	_, err := get(ctx, n, "/readyz", func(body []byte) (struct{}, error) {
		if !strings.HasPrefix(string(body), `{"status":"ok"`) {
			return struct{}{}, errNotDelayd
		}
		return struct{}{}, nil
	})
	_, refused := errors.AsType[*wire.Problem](err)
	return &nodeFacts{host: setting.Host(n.url), answered: err == nil || refused, err: err}
}

func (n *nodeFacts) judge() []health.Finding {
	if n == nil {
		return health.NotChecked.Only("needs --server")
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](n.err)
	switch {
	case n.err == nil:
		return health.OK.Only("%s is ready for messages", n.host)
	case n.answered:
		return []health.Finding{fromText(health.Problem, n.host+" is not ready: "+n.err.Error(), "run doctor with --redis, and see the node's log")}
	case untrusted:
		return []health.Finding{health.Problem.Finding("no secure connection to %s (%v)", n.host, n.err).
			FixedBy("name the certificate's authority with --ca FILE, and use a host name that the certificate has")}
	}
	return []health.Finding{health.Problem.Finding("no node answers at %s (%s)", n.host, health.Briefly(n.err)).
		FixedBy("start one, or correct --server (https:// is for TLS); with --redis or --config, doctor needs no node")}
}
