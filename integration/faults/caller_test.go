//go:build integration

package faults_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/delayd/delayd/integration/internal/faults"
)

const (
	// A call is left out while its node has maxUnderWay, so that a slow machine gets less load and not a pile of it.
	maxUnderWay = 16
	// tryTimeout is shorter than a freeze, so that a node wakes to calls that were given up and tried elsewhere.
	tryTimeout = 4 * time.Second
	// A submit or a cancel is tried on each node in turn, until its outcome is known.
	// A replacement or a reschedule isn't safe to repeat.
	maxTries = faults.Nodes
	// The pause before a retry is this times the node's number, so that some find their message delivered.
	retryPause = 400 * time.Millisecond
)

// caller makes a workload's calls. It speaks HTTP itself, because the history
// needs every request's outcome, and package client hides those that it retries.
type caller struct {
	*rig
	http  *http.Client
	start time.Time
	stop  <-chan struct{}
	calls sync.WaitGroup
}

// call makes the requests on time until stop is closed, and then waits for their changes, and resumes every topic.
func (r *rig) call(workload faults.Workload, stop <-chan struct{}) {
	c := &caller{rig: r, start: now().Truncate(time.Millisecond), stop: stop}
	c.http = &http.Client{Timeout: tryTimeout, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	defer c.http.CloseIdleConnections()
	defer c.calls.Wait()
	for _, topic := range workload.Topics.Pausable() {
		c.calls.Go(func() { c.pauseOften(topic, workload.Pauses(topic)) })
	}
	c.calls.Go(func() { c.produce(workload) })
	batch := 0
	for request := range workload.Requests() {
		if !c.sleep(time.Until(c.start.Add(request.At))) {
			return
		}
		batch++
		if number := batch; !r.catchingUp.Load() {
			c.calls.Go(func() { c.submit(request, number) })
		}
	}
}

// sleep reports false, at once, when the workload is to stop.
func (c *caller) sleep(length time.Duration) bool {
	select {
	case <-c.stop:
		return false
	case <-time.After(length):
		return true
	}
}

// draft is the JSON of a submit, a replacement or a reschedule.
type draft struct {
	faults.Content
	AtMs    int64  `json:"at_ms,omitempty"`
	DelayMs *int64 `json:"delay_ms,omitempty"`
}

// answer is the JSON of a message, a problem, a batch's results, or one of them.
type answer struct {
	DueAtMs    int64    `json:"due_at_ms"`
	DeliveryID string   `json:"delivery_id"`
	Code       string   `json:"code"`
	Detail     string   `json:"detail"`
	Error      *answer  `json:"error"`
	Results    []answer `json:"results"`
	httpStatus int
}

// unanswered is the code for a request that got no whole answer.
const unanswered = "unanswered"

// ask puts a due time in a call, and returns the call's JSON.
func (c *caller) ask(due faults.Due, call *faults.Call) draft {
	if due.Fixed {
		call.At = c.start.Add(due.Time)
		return draft{Content: call.Content, AtMs: call.At.UnixMilli()}
	}
	call.Delay = due.Time
	return draft{Content: call.Content, DelayMs: new(due.Time.Milliseconds())}
}

func (c *caller) submit(request faults.Request, batch int) {
	calls, drafts := make([]faults.Call, len(request.Messages)), make([]draft, len(request.Messages))
	for i, m := range request.Messages {
		calls[i] = faults.Call{Verb: faults.Submit, Name: m.Name(), Content: m.Content, Batch: batch, Place: i}
		drafts[i] = c.ask(m.Due, &calls[i])
	}
	path, body := "/v1/messages", encode(drafts[0])
	if len(drafts) > 1 {
		path, body = "/v1/messages/batch", encode(map[string][]draft{"messages": drafts})
	}
	if !c.send(calls, request.Node, maxTries, http.MethodPost, path, body) {
		return
	}
	for i, m := range request.Messages {
		if len(m.Replacements)+len(m.Changes) > 0 {
			c.calls.Go(func() { c.follow(m, calls[i]) })
		}
	}
}

// follow makes a message's replacements, and then its other changes.
func (c *caller) follow(m faults.Planned, origin faults.Call) {
	for _, replacement := range m.Replacements {
		// A try with no answer could still create the old version anew once the new one has ended.
		if origin.Outcome != faults.Done || len(origin.Tries) > 1 {
			return
		}
		if origin = c.change(m, origin.Name, replacement); origin.Outcome != faults.Done {
			return
		}
	}
	for _, change := range m.Changes {
		c.calls.Go(func() { c.change(m, origin.Name, change) })
	}
}

// change acts on the version of m that has the name. The call that it returns has no outcome if it was left out.
func (c *caller) change(m faults.Planned, name faults.Name, change faults.Change) faults.Call {
	time.Sleep(time.Until(c.start.Add(change.At)))
	query := url.Values{}
	if change.Node != 0 { // The first node must find the key for itself, and the topic if the id tells it.
		query.Set("order_key", m.Key)
	}
	if change.Node != 0 || m.Shared {
		query.Set("topic", m.Topic)
	}
	calls, path := []faults.Call{{Verb: change.Verb, Name: name}}, "/v1/messages/"+m.ID+"?"+query.Encode()
	switch call := &calls[0]; change.Verb {
	case faults.Cancel:
		c.send(calls, change.Node, maxTries, http.MethodDelete, path, nil)
	case faults.Replace:
		call.Name, call.Replaces, call.Content = change.Content.Name(), name, change.Content
		c.send(calls, change.Node, 1, http.MethodPut, path, encode(c.ask(change.Due, call)))
	default:
		c.send(calls, change.Node, 1, http.MethodPatch, path, encode(c.ask(change.Due, call)))
	}
	return calls[0]
}

// send makes the one request that carries the calls, with retries, and records them.
func (c *caller) send(calls []faults.Call, node, tries int, method, path string, body []byte) (sent bool) {
	underWay := &c.nodes[node].underWay
	defer underWay.Add(-1)
	if underWay.Add(1) > maxUnderWay {
		return false
	}
	start := now()
	for try := range tries {
		to := (node + try) % len(c.nodes)
		if try > 0 {
			time.Sleep(time.Duration(to) * retryPause)
		}
		whole := c.exchange(to, method, path, body)
		end := now()
		for i := range calls {
			a := whole
			if len(whole.Results) == len(calls) {
				a = whole.Results[i]
			}
			if a.Error != nil {
				a = *a.Error
			}
			if calls[i].Outcome != faults.Done {
				calls[i].Start, calls[i].End = start, end
				c.note(&calls[i], to, a)
			}
		}
		if !slices.ContainsFunc(calls, func(call faults.Call) bool { return call.Outcome == faults.Unknown }) {
			break
		}
	}
	c.recordCalls(calls)
	return true
}

// note adds a try, and what its answer says, to a call.
func (c *caller) note(call *faults.Call, node int, a answer) {
	outcome := c.outcomeOf(a, fmt.Sprintf("%s %s on node %d", call.Verb, call.Name, node))
	if outcome == faults.Done {
		call.Due, call.DeliveryID = time.UnixMilli(a.DueAtMs), a.DeliveryID
		call.Displaced = call.Verb == faults.Replace && a.httpStatus == http.StatusOK
	}
	call.Note(outcome, fmt.Sprintf("node %d: %s %s", node, outcome, a.Detail))
}

func (c *caller) outcomeOf(a answer, request string) faults.Outcome {
	switch a.Code {
	case "":
		return faults.Done
	case "too_late", "busy":
		return faults.Refused
	case "not_found":
		return faults.NotFound
	case "id_conflict", "ambiguous_id":
		return faults.Conflict
	case "unavailable", unanswered:
	default:
		c.t.Errorf("%s: an answer that no fault excuses: %s: %s", request, a.Code, a.Detail)
	}
	return faults.Unknown
}

func (c *caller) exchange(node int, method, path string, body []byte) (a answer) {
	request, err := http.NewRequestWithContext(c.t.Context(), method, fmt.Sprint("http://", c.nodes[node].addr, path), bytes.NewReader(body))
	if err != nil {
		panic(err) // The run makes its own URLs.
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err == nil {
		defer response.Body.Close()
		a.httpStatus, err = response.StatusCode, json.NewDecoder(response.Body).Decode(&a)
	}
	if err != nil {
		return answer{Code: unanswered, Detail: err.Error()}
	}
	return a
}

func encode[T any](value T) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // It is only given plain structs.
	}
	return text
}
