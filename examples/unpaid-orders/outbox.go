package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/delayd/delayd/message"
)

const (
	actionSchedule = "schedule"
	actionCancel   = "cancel"

	flushInterval = 200 * time.Millisecond
	flushRows     = 1000
	// cancelMemory is how long delayd remembers a cancel, to drop a submit that arrives after it.
	cancelMemory = time.Hour
)

// enqueue adds a row to the outbox, so that delayd is called only if the transaction commits.
func enqueue(ctx context.Context, tx *sql.Tx, orderID, action string) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO outbox VALUES (?, ?)`, orderID, action)
	return err
}

// delaydClient is the part of *client.Client that the outbox needs.
type delaydClient interface {
	Submit(context.Context, message.Message) (message.Result, error)
	Cancel(context.Context, message.Ref, message.CancelOptions) (message.Status, error)
}

// outbox passes the rows of its table on to delayd.
//
// A row is deleted only after delayd has answered, so a crash loses none. It may
// then be sent twice, but with the same id, so delayd keeps one message.
type outbox struct {
	db     *sql.DB
	delayd delaydClient
	topic  string
}

type outboxRow struct {
	orderID, action string
	closeAtMs       int64
}

func (o *outbox) run(ctx context.Context, logger *slog.Logger) {
	for {
		if err := o.flush(ctx); err != nil && ctx.Err() == nil {
			logger.Warn("the outbox will try again", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(flushInterval):
		}
	}
}

// flush sends and deletes the oldest rows, and stops at the first that fails.
func (o *outbox) flush(ctx context.Context) error {
	rows, err := o.oldest(ctx)
	if err != nil {
		return err
	}
	for _, row := range rows {
		if err := o.send(ctx, row); err != nil {
			return fmt.Errorf("%s for order %s: %w", row.action, row.orderID, err)
		}
		if _, err := o.db.ExecContext(ctx, `DELETE FROM outbox WHERE order_id = ? AND action = ?`, row.orderID, row.action); err != nil {
			return err
		}
	}
	return nil
}

func (o *outbox) oldest(ctx context.Context) ([]outboxRow, error) {
	rows, err := o.db.QueryContext(ctx, `
		SELECT order_id, action, close_at_ms FROM outbox JOIN orders ON orders.id = order_id
		ORDER BY outbox.rowid LIMIT ?`, flushRows)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var oldest []outboxRow
	for rows.Next() {
		var row outboxRow
		if err := rows.Scan(&row.orderID, &row.action, &row.closeAtMs); err != nil {
			return nil, err
		}
		oldest = append(oldest, row)
	}
	return oldest, rows.Err()
}

// send makes a row's call to delayd. It is safe to call late, twice or out of order. The fixed id
// makes a second submit a duplicate, and the absolute due time doesn't move if the row has waited.
// The remembered cancel stops a submit that is still on its way, and succeeds for an unknown id.
func (o *outbox) send(ctx context.Context, row outboxRow) error {
	id := "close-" + row.orderID
	if row.action == actionSchedule {
		due := message.At(time.UnixMilli(row.closeAtMs))
		_, err := o.delayd.Submit(ctx, message.Message{ID: id, Topic: o.topic, Body: []byte(row.orderID), Due: due})
		return err
	}
	_, err := o.delayd.Cancel(ctx, message.ByID(id), message.CancelOptions{Remember: cancelMemory})
	if errors.Is(err, message.ErrTooLate) {
		return nil // The consumer will find the order paid.
	}
	return err
}
