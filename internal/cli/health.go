package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/config"
	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/httpapi/wire"
)

const (
	// healthTimeout outlasts the 3 s that /readyz waits for Redis, so the node's own reason is shown.
	healthTimeout        = 4 * time.Second
	maxHealthAnswerBytes = 4 << 10
)

func (a *app) healthCommand() *cobra.Command {
	listen := config.DefaultListen
	var ready bool
	command := &cobra.Command{
		Use:   "health",
		Short: "Check the node on this machine, for a container's health check",
		Long: `Exits with 0 if the node at --listen is alive, and otherwise with 1, within 4 s.

It needs no token and sends none, so it speaks HTTP or HTTPS, as the node does,
and takes any certificate. To look into a whole deployment, use delayd doctor.`,
		Example: `  delayd health
  delayd health --ready --listen :8080`,
		Args: arguments(),
		RunE: func(command *cobra.Command, _ []string) error {
			path, state := "/healthz", "alive"
			if ready {
				path, state = "/readyz", "ready"
			}
			if err := checkHealth(command.Context(), listen, path); err != nil {
				return fmt.Errorf("the node at %s is not %s: %w", listen, state, err)
			}
			return a.printf("%s\n", state)
		},
	}
	command.Flags().Var(setting.Text(&listen, config.CheckListen), "listen", "`ADDR` on which the node listens")
	command.Flags().BoolVar(&ready, "ready", false, "also fail if it would refuse a message, as when Redis is down or full")
	return command
}

// checkHealth can't know whether the node has TLS, which its own flags may have turned on.
// It tries HTTPS first, because a node with TLS logs each attempt at plain HTTP.
func checkHealth(ctx context.Context, addr, path string) error {
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	err := askHealth(ctx, "https://"+addr+path)
	if errors.Is(err, http.ErrSchemeMismatch) {
		err = askHealth(ctx, "http://"+addr+path)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer within %s", healthTimeout)
	}
	return err
}

func askHealth(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	client := http.Client{
		Transport: &http.Transport{
			DisableKeepAlives: true,
			//nolint:gosec // A certificate names the node's public address and not this one, and nothing secret is sent.
			TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	answer, err := client.Do(request)
	if err != nil {
		return rootCause(err)
	}
	defer answer.Body.Close()
	if answer.StatusCode == http.StatusOK {
		return nil
	}
	body, _ := io.ReadAll(io.LimitReader(answer.Body, maxHealthAnswerBytes)) // The status is enough without it.
	if problem := wire.DecodeProblem(body); problem != nil {
		return problem
	}
	return fmt.Errorf("it answers %s; is that delayd's address?", answer.Status)
}
