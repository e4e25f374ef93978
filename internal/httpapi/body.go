package httpapi

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/delayd/delayd/internal/httpapi/wire"
	"github.com/delayd/delayd/message"
)

const (
	// maxMessageBytes fits the largest message even if each of its bytes takes
	// the six of a \u escape.
	maxMessageBytes = 25 << 20
	// maxScheduleBytes does the same for a schedule.
	maxScheduleBytes = 1 << 20
	// maxSmallBytes is for a request that carries no payload.
	maxSmallBytes = 4 << 10
	// The first freeBytes of a body count against no budget, so large uploads can't keep a small
	// message out. The limit on connections bounds their sum.
	freeBytes = 8 << 10
	// growth is the factor by which a full buffer grows. A buffer is not sized by Content-Length,
	// since uploads that claim much and send nothing could then take the whole budget.
	growth = 4
	// The bounds on discarding a request that was refused unread.
	maxDiscardBytes = 256 << 20
	discardTimeout  = 2 * time.Second
)

// heldBody is a request's body. It counts against its caller's budget until release.
type heldBody struct {
	budget    *callerBudget
	heldBytes int64
	data      []byte
}

// read takes the whole body, unless it is over the limit, too slow, or the budget is spent.
func (b *heldBody) read(w http.ResponseWriter, r *http.Request, limit int64) error {
	if r.ContentLength > limit {
		return overLimit(limit)
	}
	// One spare byte lets a read meet the end, or prove that there is too much.
	most := limit + 1
	if r.ContentLength >= 0 {
		most = r.ContentLength + 1
	}
	b.data = make([]byte, 0, min(freeBytes, most))
	for deadline, stepEnd := newTransferDeadline(), stepBytes; ; {
		n, err := r.Body.Read(b.data[len(b.data):cap(b.data)])
		b.data = b.data[:len(b.data)+n]
		switch {
		case int64(len(b.data)) == most:
			return overLimit(limit)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return cutShort(err)
		case len(b.data) >= stepEnd:
			stepEnd = len(b.data) + stepBytes
			_ = http.NewResponseController(w).SetReadDeadline(deadline.nextStep()) // It fails only without a real connection.
			markServing(r, false)                                                  // An upload that makes progress is the last to be evicted.
		}
		if len(b.data) == cap(b.data) {
			if err := b.grow(min(growth*int64(cap(b.data)), most)); err != nil {
				return err
			}
		}
	}
}

// take returns the body and forgets it, so that it can be garbage collected while its messages wait for Redis.
func (b *heldBody) take() (data []byte) {
	data, b.data = b.data, nil
	return data
}

func (b *heldBody) grow(size int64) error {
	err := b.hold(size - int64(cap(b.data)))
	if err == nil {
		b.data = append(make([]byte, 0, size), b.data...)
	}
	return err
}

// hold takes more bytes from the budget, until release.
func (b *heldBody) hold(size int64) error {
	err := b.budget.take(size)
	if err == nil {
		b.heldBytes += size
	}
	return err
}

func (b *heldBody) release() {
	if b.heldBytes > 0 {
		b.budget.release(b.heldBytes)
	}
}

func cutShort(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return wire.NewProblem(http.StatusRequestTimeout, wire.CodeTooSlow, fmt.Sprintf(
			"the request's body must arrive at %d KiB in each %.0f seconds, and whole within %.0f; nothing was done, so send it again",
			stepBytes>>10, stepTimeout.Seconds(), transferTimeout.Seconds()))
	}
	return wire.NewProblem(http.StatusBadRequest, wire.CodeInvalidJSON,
		"the request's body stopped before its end; nothing was done, so send it again")
}

// expectNone refuses a body on a route that takes none: a purge that ignored a list of ids would
// delete every dead letter. It lets {} and null pass, which many clients always send.
func (b *heldBody) expectNone(w http.ResponseWriter, r *http.Request) error {
	if r.ContentLength == 0 {
		return nil
	}
	if err := b.read(w, r, maxSmallBytes); err != nil {
		return err
	}
	switch string(bytes.TrimSpace(b.data)) {
	case "", "{}", "null":
		return nil
	}
	return wire.Invalid("request", "this call takes no body; leave it out, and put any options in the query")
}

// discardRest sends the answer, and then throws the rest of the request away.
// Many clients write all of theirs before they read, and if the connection
// closed on them they would see a broken pipe in the place of the refusal.
func discardRest(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	if control.SetReadDeadline(time.Now().Add(discardTimeout)) == nil && control.Flush() == nil {
		_, _ = io.CopyN(io.Discard, r.Body, maxDiscardBytes) // However it ends, the answer has gone.
	}
}

func overLimit(limit int64) error {
	detail := fmt.Sprintf("it is over this call's limit of %d bytes", limit)
	switch limit {
	case maxSmallBytes:
		detail += "; send no payload here"
	case maxScheduleBytes:
		detail += fmt.Sprintf("; keep a schedule's payload within %d bytes", message.MaxScheduleBodyBytes)
	default:
		detail += fmt.Sprintf(" (%d MiB); keep each payload within %d bytes, and split a large batch", limit>>20, message.MaxBodyBytes)
	}
	return &message.InvalidError{Field: "request", Detail: detail, TooLarge: true}
}
