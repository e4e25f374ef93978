package httpapi

import (
	"container/list"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
)

// maxConnections is above maxRequests, so some connection can always be evicted.
const maxConnections = 2 * maxRequests

// connections bounds a server's connections. Past the limit, it evicts the one that has gone
// longest without an admitted request. If it refused the new one instead, anyone could lock out
// every client and health check by opening connections and sending nothing.
type connections struct {
	limit int

	mu sync.Mutex
	// queue holds each *connection, with the next to be evicted at its front.
	queue    list.List
	elements map[net.Conn]*list.Element
}

type connection struct {
	net.Conn
	owner   *connections
	serving bool
}

type connectionKey struct{}

// add is a server's ConnContext.
func (cs *connections) add(ctx context.Context, conn net.Conn) context.Context {
	c := &connection{Conn: conn, owner: cs}
	cs.mu.Lock()
	cs.elements[conn] = cs.queue.PushBack(c)
	evicted := cs.evictLocked()
	cs.mu.Unlock()

	if secure, ok := evicted.(*tls.Conn); ok {
		evicted = secure.NetConn() // TLS's Close would wait to send its closing alert.
	}
	if evicted != nil {
		_ = evicted.Close() // It may have ended already.
	}
	return context.WithValue(ctx, connectionKey{}, c)
}

// evictLocked removes and returns a connection, if there are too many. It skips those that are being
// served. The loop ends, because the one that has just been added is not.
func (cs *connections) evictLocked() net.Conn {
	for cs.queue.Len() > cs.limit {
		c, _ := cs.queue.Front().Value.(*connection)
		if !c.serving {
			cs.removeLocked(c.Conn)
			return c.Conn
		}
		cs.queue.MoveToBack(cs.queue.Front())
	}
	return nil
}

// changed is a server's ConnState.
func (cs *connections) changed(conn net.Conn, state http.ConnState) {
	if state == http.StateClosed || state == http.StateHijacked {
		cs.mu.Lock()
		defer cs.mu.Unlock()
		cs.removeLocked(conn)
	}
}

func (cs *connections) removeLocked(conn net.Conn) {
	if element, ok := cs.elements[conn]; ok {
		cs.queue.Remove(element)
		delete(cs.elements, conn)
	}
}

// markServing moves the request's connection to the back of the queue for eviction, and sets whether
// it is being served, which protects it.
func markServing(r *http.Request, serving bool) {
	c, ok := r.Context().Value(connectionKey{}).(*connection)
	if !ok {
		return // The handler is not behind NewServer.
	}
	c.owner.mu.Lock()
	defer c.owner.mu.Unlock()
	if element, ok := c.owner.elements[c.Conn]; ok {
		c.serving = serving
		c.owner.queue.MoveToBack(element)
	}
}
