package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
)

func listen(ctx context.Context, addr, flag string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("%s is in use; stop what listens there, or choose another address with %s", addr, flag)
	case err != nil:
		return nil, fmt.Errorf("%w; choose another address with %s", err, flag)
	}
	return listener, nil
}
