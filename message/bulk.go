package message

import (
	"errors"
	"fmt"
)

// ValidateIDs returns an [*InvalidError] unless one call can cancel these ids.
func ValidateIDs(ids []string) error {
	if len(ids) > MaxBatchMessages {
		return &InvalidError{Field: "ids", Detail: fmt.Sprintf("there are more than the limit of %d; split the list", MaxBatchMessages), TooLarge: true}
	}
	for i, id := range ids {
		if refusal, ok := errors.AsType[*InvalidError](validateID(id)); ok {
			return invalid("ids", "id %d: %s", i+1, refusal.Detail)
		}
	}
	return nil
}

// BulkOptions change what a cancel of many messages does.
type BulkOptions struct {
	// Topic, unless empty, is where a cancel by ids looks for them. A [Query] has its own.
	Topic string
	// DryRun only counts. Cancelled is then zero, and TooLate is how many would be too late now.
	DryRun bool
	// Force stops the retries of the messages that may have been sent.
	Force bool
}

// BulkResult answers a cancel of a list of ids, or of one page of a [Query].
type BulkResult struct {
	// Matched counts the messages that were found. Unless it was a dry run, it is Cancelled plus TooLate.
	Matched int
	// Cancelled counts those that no destination has accepted and none will, and those of MaybeSent.
	Cancelled int
	// TooLate counts those that are being sent, were sent, or may have been.
	TooLate int
	// MaybeSent counts those of Cancelled that an earlier attempt may have sent. Only Force cancels those.
	MaybeSent int
	// Skipped has the ids that can't be cancelled, in the order given. A query has none.
	Skipped []SkippedID
	// NextCursor is empty on a query's last page.
	NextCursor string
}

// SkippedID is an id that a cancel of many has left as it was.
type SkippedID struct {
	ID string
	// Err is what a cancel of the id alone fails with, such as [ErrTooLate], [ErrNotFound] or [ErrAmbiguous].
	Err error
}
