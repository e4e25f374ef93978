//go:build integration

package browser

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
)

func TestAScheduleShowsItsNextRunsAndCanBeRunPausedAndDeleted(t *testing.T) {
	s := newSite(t)
	s.call("PUT /v1/schedules/eu%2Freport", `{"cron":"0 9 * * *","timezone":"Europe/Berlin","start_at":"2040-01-01T00:00:00Z",
		"message":{"topic":"reports","body":{"n":12345678901234567890123}}}`)
	b := s.open("#/schedules")
	b.see("2040-01-01 16:00:00")
	b.click("eu/report")
	b.see("2040-01-05 16:00:00", `"n": 12345678901234567890123`)

	b.confirm("Pause", "Pause")
	b.see("None while it is paused")
	b.confirm("Resume", "Resume")
	b.see("Active")
	b.confirm("Run now", "Run now")
	s.awaitDelivery(`{"n":12345678901234567890123}`)
	b.confirm("Delete", "Delete")
	b.see("No schedule has this name")
	assert.Contains(t, s.call("GET /v1/schedules", ""), `"schedules":[]`)
}

func TestSchedulesArePagedAndOpenedByName(t *testing.T) {
	s := newSite(t)
	for i := range 52 {
		s.call(fmt.Sprintf("PUT /v1/schedules/s%02d", i), `{"cron":"@yearly","message":{"topic":"reports","body":"x"}}`)
	}
	b := s.open("#/schedules")
	b.click("Next page")
	b.see("s51", "2 schedules")
	b.fill("A schedule’s whole name", "s07")
	b.press(kb.Enter)
	b.see("s07 Active")
}

func TestDamagedRecordsSayWhatToDo(t *testing.T) {
	s := newSite(t)
	s.call("PUT /v1/schedules/nightly", `{"cron":"@yearly","message":{"topic":"reports","body":"x"}}`)
	s.submit(`{"topic":"orders","id":"m","body":"x","delay":"1h"}`)
	s.corrupt("schedules", "nightly")
	s.corrupt("records", "m")
	b := s.open("#/message?id=m")
	b.see("Its record in Redis is damaged", "dead letter when it is due")

	b.visit("#/schedules")
	b.see("nightly Damaged")
	b.click("nightly")
	b.see("Put it again with delayd schedule put, or delete it")
	b.inspect("schedule-damaged")
	b.confirm("Delete", "Delete")
	b.see("No schedule has this name")
}
