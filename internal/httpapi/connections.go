package httpapi

import (
	"container/list"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
)

// maxConnections is above maxRequests, so some connection can always make way.
const maxConnections = 2 * maxRequests

// connections bounds a server's connections. Past the limit, a new one takes
// the place of the one that has gone longest without an admitted request. Were
// it refused instead, silent strangers could lock out every client and probe.
type connections struct {
	limit int

	mu sync.Mutex
	// queue holds each *connection, with the next to make way at its front.
	queue  list.List
	places map[net.Conn]*list.Element
}

type connection struct {
	net.Conn
	all     *connections
	serving bool
}

type connectionKey struct{}

// add is a server's ConnContext.
func (all *connections) add(ctx context.Context, conn net.Conn) context.Context {
	c := &connection{Conn: conn, all: all}
	all.mu.Lock()
	all.places[conn] = all.queue.PushBack(c)
	evicted := all.evictLocked()
	all.mu.Unlock()

	if secure, ok := evicted.(*tls.Conn); ok {
		evicted = secure.NetConn() // Its own Close would wait to say goodbye.
	}
	if evicted != nil {
		_ = evicted.Close() // It may have ended already.
	}
	return context.WithValue(ctx, connectionKey{}, c)
}

// evictLocked ends at the latest with the connection that has just been added.
func (all *connections) evictLocked() net.Conn {
	for all.queue.Len() > all.limit {
		c, _ := all.queue.Front().Value.(*connection)
		if !c.serving {
			all.removeLocked(c.Conn)
			return c.Conn
		}
		all.queue.MoveToBack(all.queue.Front())
	}
	return nil
}

// changed is a server's ConnState.
func (all *connections) changed(conn net.Conn, state http.ConnState) {
	if state == http.StateClosed || state == http.StateHijacked {
		all.mu.Lock()
		defer all.mu.Unlock()
		all.removeLocked(conn)
	}
}

func (all *connections) removeLocked(conn net.Conn) {
	if place, ok := all.places[conn]; ok {
		all.queue.Remove(place)
		delete(all.places, conn)
	}
}

// markServing keeps the request's connection from making way, or else makes it the last to.
func markServing(r *http.Request, serving bool) {
	c, ok := r.Context().Value(connectionKey{}).(*connection)
	if !ok {
		return // The handler is not behind NewServer.
	}
	c.all.mu.Lock()
	defer c.all.mu.Unlock()
	if place, ok := c.all.places[c.Conn]; ok {
		c.serving = serving
		c.all.queue.MoveToBack(place)
	}
}
