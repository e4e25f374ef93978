package guard

import (
	"errors"
	"sync"
	"time"
)

// idleAfter is how long a table keeps a row that nobody uses. It is far longer than any one use.
const idleAfter = time.Minute

var errFull = errors.New("the gateway is checking too many clients and topics at once")

// A table is a map of bounded size that forgets what is idle.
type table[K comparable, V any] struct {
	limit int
	// forget, if set, is given each value that is dropped.
	forget func(V)

	mu      sync.Mutex
	rows    map[K]*row[V]
	sweptAt time.Time
}

type row[V any] struct {
	value  V
	usedAt time.Time
}

func newTable[K comparable, V any](limit int, forget func(V)) *table[K, V] {
	return &table[K, V]{limit: limit, forget: forget, rows: map[K]*row[V]{}}
}

// use returns the key's value, which it creates if there is none. It fails if there is no room.
func (t *table[K, V]) use(key K, now time.Time, create func() V) (value V, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sweep(now)
	r := t.rows[key]
	if r == nil {
		if len(t.rows) >= t.limit {
			return value, errFull
		}
		r = &row[V]{value: create()}
		t.rows[key] = r
	}
	r.usedAt = now
	return r.value, nil
}

// peek returns the key's value, if it has one, and doesn't count that as a use.
func (t *table[K, V]) peek(key K) (value V, found bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r := t.rows[key]; r != nil {
		return r.value, true
	}
	return value, false
}

func (t *table[K, V]) values() []V {
	t.mu.Lock()
	defer t.mu.Unlock()
	values := make([]V, 0, len(t.rows))
	for _, r := range t.rows {
		values = append(values, r.value)
	}
	return values
}

// sweep drops the idle rows. It looks only now and then, since it visits every row.
func (t *table[K, V]) sweep(now time.Time) {
	if now.Sub(t.sweptAt) < idleAfter/4 {
		return
	}
	t.sweptAt = now
	for key, r := range t.rows {
		if now.Sub(r.usedAt) < idleAfter {
			continue
		}
		delete(t.rows, key)
		if t.forget != nil {
			t.forget(r.value)
		}
	}
}
