package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/delayd/delayd/message"
)

const (
	// sampleSize is how many of the matching messages are shown before a cancel.
	sampleSize = 5
	// maxPasses bounds how often a cancel goes over the topic.
	maxPasses = 4
)

var errStillMoving = errors.New("each pass found more, so some may have slipped past while being retried; pausing the topic holds them still")

// cancelByFilter counts the matching messages, shows a few, asks, and then cancels them.
func (a *app) cancelByFilter(ctx context.Context, node *remote, f *cancelFlags) error {
	asked, err := f.queryOn(f.topic, f.state)
	if err := cmp.Or(a.refuseEmptyVariables(f.flags, f.filterNames()...), err); err != nil {
		return err
	}
	query, err := limitToExisting(ctx, node, asked)
	if err != nil {
		return err
	}
	bar := newProgress(a.Stderr, nil)
	counted, err := cancelPages(ctx, node, query, message.BulkOptions{DryRun: true, Force: f.Force}, bar, 0)
	isScripted := node.json && (f.yes || f.DryRun)
	if err == nil && !isScripted {
		a.hint("Found %s with %s.", plural(counted.Matched, "message"), describeFilters(&asked))
		err = a.preview(ctx, node, query, counted.Matched)
	}
	if err != nil {
		return err
	}
	total := counted
	// With --yes it goes on even if nothing matches. An earlier run may have cancelled messages but
	// failed to make that durable, and the repeat waits for it.
	inTime := counted.Matched - counted.TooLate
	if !f.DryRun && (f.yes || inTime > 0) {
		if !f.yes && !a.confirm(ctx, fmt.Sprintf("Cancel %s? This can't be undone.", plural(inTime, "message"))) {
			return errors.New("nothing was cancelled; answer y, or give --yes to go on without the question")
		}
		if total, err = cancelInPasses(ctx, node, query, f.BulkOptions, bar, counted.Matched); err != nil {
			return stoppedEarly(err, &total)
		}
	}
	if err := a.printResult(node, &total, f.BulkOptions); err != nil || f.DryRun {
		return err
	}
	if gone := counted.Matched - total.Matched; gone > 0 {
		a.hint("Another %d had been delivered, cancelled or changed since the count.", gone)
	}
	if total.TooLate > 0 {
		return fmt.Errorf("too late for %s, being sent or maybe sent already; --force stops any further attempt", plural(total.TooLate, "message"))
	}
	return nil
}

// limitToExisting keeps a query to the messages that are there now, by Redis's clock. The question may
// stand for minutes, and its answer is not about those that a mended producer submits meanwhile.
func limitToExisting(ctx context.Context, node *remote, query message.Query) (message.Query, error) {
	forecast, err := node.Forecast(ctx, query.Topic, message.NextHour)
	end := slices.MaxFunc([]time.Time{forecast.Now, query.CreatedAfter}, time.Time.Compare).Add(time.Millisecond)
	if query.CreatedBefore.IsZero() || query.CreatedBefore.After(end) {
		query.CreatedBefore = end
	}
	return query, err
}

// cancelInPasses goes over the topic until a further pass finds nothing to cancel. One pass is not
// enough: a failed attempt can move a message to a place that the cursor has passed.
func cancelInPasses(
	ctx context.Context, node *remote, query message.Query, options message.BulkOptions, bar *progress, expected int,
) (total message.BulkResult, err error) {
	for pass := range maxPasses {
		result, err := cancelPages(ctx, node, query, options, bar, expected)
		// Each pass meets those that are too late again.
		tooLate := max(total.TooLate, result.TooLate)
		addResult(&total, &result)
		total.TooLate, total.Matched, expected = tooLate, total.Cancelled+tooLate, 0
		if err != nil || pass > 0 && result.Cancelled == 0 {
			return total, err
		}
	}
	return total, errStillMoving
}

// cancelPages makes one pass, and adds up its pages. expected is the bar's total, or zero if unknown.
func cancelPages(
	ctx context.Context, node *remote, query message.Query, options message.BulkOptions, bar *progress, expected int,
) (total message.BulkResult, err error) {
	defer bar.clear()
	for {
		page, err := node.CancelMatching(ctx, query, options)
		if err != nil {
			return total, err
		}
		addResult(&total, &page)
		query.Cursor = page.NextCursor
		if query.Cursor == "" {
			return total, nil
		}
		label := "looking for any that moved meanwhile"
		if options.DryRun {
			label = fmt.Sprintf("counting: %d so far", total.Matched)
		} else if expected > 0 {
			label = fmt.Sprintf("%d cancelled", total.Cancelled)
		}
		bar.clear()
		bar.drawFraction(int64(total.Matched), int64(expected), label)
	}
}

func (a *app) preview(ctx context.Context, node *remote, query message.Query, matched int) error {
	shown := min(matched, sampleSize)
	if shown == 0 {
		return nil
	}
	query.Limit = shown
	rows := messageTable{table: newTable(a.Stderr)}
	for status, err := range node.All(ctx, query) {
		if err != nil {
			return err
		}
		rows.add(&status)
		if rows.count == shown {
			break
		}
	}
	err := rows.Flush()
	if matched > shown {
		a.hint("... and %d more", matched-shown)
	}
	return err
}

// confirm takes the end of the input, or Ctrl-C, for a no.
func (a *app) confirm(ctx context.Context, question string) bool {
	const maxAnswerBytes = 64
	fmt.Fprint(a.Stderr, question+" [y/N] ")
	answers := make(chan string, 1)
	// A read of a terminal can't be interrupted, so this may last until the process ends.
	go func() {
		line, _ := bufio.NewReader(io.LimitReader(a.Stdin, maxAnswerBytes)).ReadString('\n')
		answers <- line
	}()
	var answer string
	select {
	case answer = <-answers:
	case <-ctx.Done():
	}
	if !isTerminal(a.Stdin) || !strings.HasSuffix(answer, "\n") {
		a.hint("") // Nothing has ended the question's line.
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}
