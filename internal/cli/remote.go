package cli

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/message"
)

// remote is a client of the node that --server names, and whether to print its answers as JSON.
type remote struct {
	*client.Client
	server string
	json   bool
}

// withRemote makes a command one that calls a node. It adds the flags for that, and passes run a client.
func withRemote(command *cobra.Command, run func(ctx context.Context, node *remote, args []string) error) *cobra.Command {
	node := &remote{}
	var token, ca string
	flags := command.Flags()
	flags.StringVar(&node.server, "server", "http://"+config.DefaultListen, "`URL` of a node")
	flags.StringVar(&token, "token", "", "bearer `TOKEN` to send")
	setting.MarkSecret(flags, "token")
	flags.StringVar(&ca, "ca", "", "PEM `FILE` of the authorities that verify an https node, in the place of the system's")
	flags.BoolVar(&node.json, "json", false, "print the API's JSON")

	command.RunE = func(command *cobra.Command, args []string) error {
		if err := node.connect(token, ca); err != nil {
			return usageError{err}
		}
		defer node.CloseIdleConnections()
		return node.withHint(run(command.Context(), node, args))
	}
	return command
}

func (r *remote) connect(token, ca string) (err error) {
	var trust *tls.Config
	scheme := "http://"
	if ca != "" {
		if trust, err = setting.Trusting(ca); err != nil {
			return fmt.Errorf("--ca: %w", err)
		}
		scheme = "https://"
	}
	if !strings.Contains(r.server, "://") {
		r.server = scheme + r.server // the form that --listen takes
	}
	r.Client, err = client.New(r.server, client.WithToken(token), client.WithTLS(trust))
	return err
}

// withHint adds what to do next, in the command line's terms, to errors that any call can meet.
func (r *remote) withHint(err error) error {
	failure, failed := errors.AsType[*client.Error](err)
	_, untrusted := errors.AsType[x509.UnknownAuthorityError](err)
	switch {
	case failed && failure.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("%w\nGive the token with --token file:PATH, or in DELAYD_TOKEN", err)
	case untrusted:
		return fmt.Errorf("%w\nName the certificate's authority with --ca FILE", err)
	case errors.Is(err, client.ErrUnreachable):
		return fmt.Errorf("nothing answers at %s (%w); start a node with `delayd dev`, or name one with --server",
			setting.Host(r.server), rootCause(err))
	case errors.Is(err, message.ErrAmbiguous):
		return fmt.Errorf("%w\nChoose one with --topic TOPIC or --order-key KEY; `delayd list --id-prefix ID` shows them", err)
	}
	return err
}

// rootCause is the end of a chain of errors, such as "connection refused".
func rootCause(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		causes := joined.Unwrap()
		return rootCause(causes[len(causes)-1])
	}
	if cause := errors.Unwrap(err); cause != nil {
		return rootCause(cause)
	}
	return err
}
