package loadtest

import (
	"math"
	"slices"
	"time"
)

// Report is what a run measured.
type Report struct {
	Topic string `json:"topic"`
	// Complete is false if the run was cut short. Nothing then counts as missing.
	Complete bool `json:"complete"`
	Messages int  `json:"messages"`
	Accepted int  `json:"accepted"`
	// AcceptedLate were accepted after their due time, so their lateness includes the wait to be submitted.
	AcceptedLate int `json:"accepted_late"`
	Arrived      int `json:"arrived"`
	// Early arrived before their due time, by more than the clock's error.
	Early     int `json:"early"`
	Missing   int `json:"missing"`
	Repeated  int `json:"repeated"`
	Cancelled int `json:"cancelled"`
	// AcceptedPerSecond counts from the first submit, and ArrivedPerSecond from the first due time.
	AcceptedPerSecond float64 `json:"accepted_per_second"`
	ArrivedPerSecond  float64 `json:"arrived_per_second"`
	// ClockAheadMs is how far Redis's clock is ahead of this machine's. Lateness is free
	// of that, but may be off by ClockErrorMs either way.
	ClockAheadMs float64 `json:"clock_ahead_ms"`
	ClockErrorMs float64 `json:"clock_error_ms"`
	// Lateness is nil if nothing arrived.
	Lateness  *Lateness `json:"lateness_ms,omitempty"`
	Histogram []Bucket  `json:"histogram"`
}

// Lateness runs from a message's due time to its first arrival, in milliseconds.
type Lateness struct {
	Min  float64 `json:"min"`
	P50  float64 `json:"p50"`
	P90  float64 `json:"p90"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p99_9"`
	Max  float64 `json:"max"`
}

// Bucket counts the messages that were at most so late, and later than the bucket before.
type Bucket struct {
	UpToMs int64 `json:"up_to_ms"`
	Count  int   `json:"count"`
}

func (r *run) report(complete bool) *Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	zero, clockError := r.clock.middle(), r.clock.width()/2
	firstDue := r.firstDue.Sub(zero)
	report := &Report{
		Topic: r.Topic, Complete: complete, Messages: r.Messages,
		Accepted: r.Accepted, AcceptedLate: r.acceptedLate, Arrived: r.Arrived, Repeated: r.repeated,
		ArrivedPerSecond: perSecond(r.Arrived, max(r.lastArrival-firstDue, r.dueAfterFirst(r.Arrived))),
		// A whole batch is submitted when its first message should be, so the time is at least the plan's.
		AcceptedPerSecond: perSecond(r.Accepted, max(r.lastAccepted-r.start, r.dueAfterFirst(r.Accepted))),
		ClockAheadMs:      ms(zero.Sub(r.began.Round(0))), ClockErrorMs: ms(clockError),
	}
	if complete {
		report.Missing = r.Messages - r.Arrived
	}
	late := make([]time.Duration, 0, r.Arrived)
	for i, arrival := range r.arrivals[:r.Messages] {
		if arrival != 0 {
			late = append(late, arrival-firstDue-r.dueAfterFirst(i))
		}
	}
	slices.Sort(late)
	report.Early, _ = slices.BinarySearch(late, -clockError)
	report.Lateness, report.Histogram = percentiles(late), histogram(late)
	return report
}

func perSecond(count int, took time.Duration) float64 {
	if took <= 0 {
		return 0
	}
	return math.Round(10*float64(count)/took.Seconds()) / 10
}

func ms(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// percentiles are by nearest rank, so each is some message's own lateness.
func percentiles(sorted []time.Duration) *Lateness {
	if len(sorted) == 0 {
		return nil
	}
	at := func(perMille int64) float64 { return ms(sorted[(int64(len(sorted))*perMille+999)/1000-1]) }
	return &Lateness{Min: ms(sorted[0]), P50: at(500), P90: at(900), P99: at(990), P999: at(999), Max: at(1000)}
}

// histogram has the bounds 1, 2, 5, 10, 20 ms and so on, from the first that has a message to the last.
func histogram(sorted []time.Duration) []Bucket {
	buckets := []Bucket{}
	for step, decade := 0, int64(1); len(sorted) > 0; step++ {
		bound := decade * [...]int64{1, 2, 5}[step%3]
		if step%3 == 2 {
			decade *= 10
		}
		count, _ := slices.BinarySearch(sorted, time.Duration(bound)*time.Millisecond+1)
		sorted = sorted[count:]
		if count > 0 || len(buckets) > 0 {
			buckets = append(buckets, Bucket{UpToMs: bound, Count: count})
		}
	}
	return buckets
}
