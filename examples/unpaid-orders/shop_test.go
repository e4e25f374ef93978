package main

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/message"
)

func TestAnUnpaidOrderIsClosedOnce(t *testing.T) {
	w := newWorld(t)
	order := w.place()
	w.flush()
	assert.WithinDuration(t, time.Now().Add(30*time.Minute), w.timer(order).DueAt, patience)
	assert.Equal(t, "unpaid", w.state(order))

	w.timeIsUp(order)
	assert.True(t, w.consumed(order))
	w.deliverAgain(order)
	assert.False(t, w.consumed(order))
	assert.Equal(t, errClosed, w.shop.pay(t.Context(), order))
	assert.Equal(t, "closed", w.state(order))
	assert.Equal(t, 100, w.count(`SELECT available FROM stock`))
}

func TestPayingInTimeCancelsTheTimer(t *testing.T) {
	w := newWorld(t)
	order := w.place()
	w.flush()
	for range 2 {
		require.NoError(t, w.shop.pay(t.Context(), order))
		w.flush()
	}
	assert.Equal(t, message.Cancelled, w.timer(order).State)
	assert.Equal(t, "paid", w.state(order))
	assert.Equal(t, errNoOrder, w.shop.pay(t.Context(), "unknown"))
}

func TestAPaidOrderStaysPaidWhenTheCancelIsTooLate(t *testing.T) {
	w := newWorld(t)
	order := w.place()
	w.flush()
	require.NoError(t, w.shop.pay(t.Context(), order))
	w.timeIsUp(order)
	assert.False(t, w.consumed(order))

	w.flush()
	assert.Equal(t, "paid", w.state(order))
	assert.Equal(t, 99, w.count(`SELECT available FROM stock`))
}

func TestACancelHoldsAgainstASubmitThatItOvertook(t *testing.T) {
	w := newWorld(t)
	order := w.place()
	require.NoError(t, w.shop.pay(t.Context(), order))
	rows, err := w.outbox.oldest(t.Context())
	require.NoError(t, err)
	require.Equal(t, actionCancel, rows[1].action)

	require.NoError(t, w.outbox.send(t.Context(), rows[1]))
	require.NoError(t, w.outbox.send(t.Context(), rows[0]))
	assert.Zero(t, w.waiting())
}

// crashingClient simulates a crash of the shop during a submit, before or after the request is sent.
type crashingClient struct {
	delaydClient
	afterSubmit bool
	die         context.CancelFunc
}

func (d crashingClient) Submit(ctx context.Context, m message.Message) (message.Result, error) {
	defer d.die()
	if !d.afterSubmit {
		d.die()
	}
	return d.delaydClient.Submit(ctx, m)
}

func TestACrashLosesAndDoublesNothing(t *testing.T) {
	for name, submitted := range map[string]int{"between commit and submit": 0, "between submit and marking it sent": 1} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			order := w.place()
			life, die := context.WithCancel(t.Context())
			defer die()
			w.outbox.delayd = crashingClient{w.delayd, submitted == 1, die}
			require.ErrorIs(t, w.outbox.flush(life), context.Canceled)
			require.Equal(t, submitted, w.waiting())

			w.restart()
			require.Equal(t, 1, w.count(`SELECT count(*) FROM outbox`))
			w.flush()
			assert.Equal(t, 1, w.waiting())
			assert.EqualValues(t, w.count(`SELECT close_at_ms FROM orders`), w.timer(order).DueAt.UnixMilli())
			w.timeIsUp(order)
			assert.True(t, w.consumed(order))
		})
	}
}

func TestARolledBackOrderSchedulesNothing(t *testing.T) {
	w := newWorld(t)
	_, err := w.shop.db.ExecContext(t.Context(), `UPDATE stock SET available = 1`)
	require.NoError(t, err)
	w.place()
	_, err = w.shop.place(t.Context())
	require.Equal(t, errSoldOut, err)

	w.flush()
	assert.Equal(t, 1, w.waiting())
	assert.Equal(t, 1, w.count(`SELECT count(*) FROM orders`))
}
