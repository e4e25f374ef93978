package storetest

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"time"

	"github.com/delayd/delayd/internal/redisstore"
	"github.com/delayd/delayd/internal/redisstore/schedules"
	"github.com/delayd/delayd/message"
)

// A second namespace, with a schedule in every state. It is kept as the first is.
var (
	//go:embed testdata/format1/schedules-redis.txt
	format1SchedulesRedis string
	//go:embed testdata/format1/schedules-export.jsonl
	format1SchedulesExport string
)

const format1SchedulesSHA256 = "846962a0e29f6411177a39e9a5d566c1c0d15f7e5afb5e7e66730a8802186803"

func format1ScheduleChecks() []check {
	return []check{
		{"format 1: the sample of schedules is as it was written", func(f *fixture) {
			f.Equal(format1SchedulesSHA256, fmt.Sprintf("%x", sha256.Sum256([]byte(format1SchedulesRedis+format1SchedulesExport))),
				"users hold data like this; mend the code, not the sample")
		}},
		{"format 1: stored schedules give their export, and go on", func(f *fixture) {
			f.loadSample(format1SchedulesRedis)
			f.Equal(f.readSampleExport(format1SchedulesExport), f.exportAll())
			f.useSampleSchedules()
		}},
		{"format 1: exported schedules are imported, and go on", func(f *fixture) {
			f.moveTo(redisstore.Options{Shards: 3}, f.readSampleExport(format1SchedulesExport))
			f.useSampleSchedules()
		}},
	}
}

// fullSchedule has every field. In the sample, its first tick is made ahead.
func fullSchedule() message.Schedule {
	return message.Schedule{
		Name: "夜 full", Cron: "30 2 * * *", Timezone: "Asia/Shanghai", Missed: message.MissedAll,
		StartAt: in2090(), EndAt: in2090().AddDate(0, 0, 2), MaxRuns: 10,
		Message: message.Message{
			Topic: topic, Body: []byte("\x00\xff\n"), OrderKey: "customer 9", Tag: "paid",
			Keys: []string{"a", "b"}, Properties: map[string]string{"region": "eu"}, Room: "hz", TTL: 90 * time.Second,
		},
	}
}

func (f *fixture) useSampleSchedules() {
	names, _ := f.scheduleNames(f.ctx, 0)
	f.Equal([]string{"held up", "moving", "paused", "夜 full"}, names)
	full, first := f.getSchedule("夜 full"), time.Date(2090, 1, 2, 18, 30, 0, 0, time.UTC)
	f.Equal(fullSchedule(), full.Schedule)
	f.Equal([]time.Time{first, first.AddDate(0, 0, 1)}, full.Next)
	f.Equal(message.SchedulePaused, f.getSchedule("paused").State)
	f.Contains(f.getSchedule("held up").LastError, "may have 2 messages waiting")

	taken := f.takeSchedules()
	f.Len(taken, 1)
	f.True(taken[0].Behind)
	f.NoError(f.Tick(f.ctx, []schedules.Step{{Schedule: taken[0], Tick: taken[0].Next}}))
	f.Equal(2, f.getSchedule("held up").Runs)
	f.Empty(f.keys("retake"), "the move whose editor died is over")
	f.Equal(in2090(), f.getSchedule("moving").Next[0])

	_, err := f.table().Delete(f.ctx, "夜 full")
	f.NoError(err)
	f.Equal(map[string][]string{"": {"schedule:held up:1:946688401000", "schedule:held up:1:946692001000"}},
		idsByKey(f.deliverAll(f.leases(), topic)))
	f.Zero(f.counts(), "the tick that was made ahead is withdrawn")
}
