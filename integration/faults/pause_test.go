//go:build integration

package faults_test

import (
	"fmt"
	"iter"
	"net/http"
	"time"

	"github.com/delayd/delayd/integration/internal/faults"
)

// resumeTries are enough to outlast any episode.
const resumeTries = 300

// pauseOften pauses and resumes a topic until the workload stops, and leaves it running.
func (c *caller) pauseOften(topic string, pauses iter.Seq[faults.Pause]) {
	for pause := range pauses {
		running := c.sleep(pause.Wait)
		if running && c.control(topic, true, pause.Node, maxTries) {
			c.sleep(pause.Length)
		}
		// Even after no pause: an earlier one that got no answer may have taken effect since.
		if !c.control(topic, false, pause.Node, resumeTries) {
			c.t.Errorf("%d tries didn't resume %s", resumeTries, topic)
			return
		}
		if !running {
			return
		}
	}
}

// control tries each node in turn until one has paused or resumed the topic, and records every try.
func (c *caller) control(topic string, pause bool, node, tries int) (done bool) {
	path := fmt.Sprintf("/v1/topics/%s/resume", topic)
	if pause {
		path = fmt.Sprintf("/v1/topics/%s/pause", topic)
	}
	for try := range tries {
		control := faults.Control{Topic: topic, Pause: pause, Start: now()}
		control.Outcome = c.outcomeOf(c.exchange((node+try)%len(c.nodes), http.MethodPost, path, nil), path)
		control.End = now()
		c.record(func(h *faults.History) { h.Controls = append(h.Controls, control) })
		if control.Outcome == faults.Done {
			return true
		}
		time.Sleep(retryPause)
	}
	return false
}
