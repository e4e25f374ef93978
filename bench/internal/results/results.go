// Package results holds the benchmark's raw figures, and the file that keeps them.
package results

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
)

// A Metric is one kind of figure. Its name ends with its unit.
type Metric string

// The metrics.
const (
	DrainRate   Metric = "drained_per_second"
	SubmitRate  Metric = "submitted_per_second"
	PlainRate   Metric = "plain_sends_per_second"
	BatchRate   Metric = "batched_per_second"
	CancelRate  Metric = "cancelled_per_second"
	HealthzRate Metric = "healthz_per_second"

	MedianLateness Metric = "lateness_p50_ms"
	TailLateness   Metric = "lateness_p99_ms"
	Early          Metric = "early_percent"
	Repeated       Metric = "repeated_percent"

	// LongestCommand is zero if no command took a millisecond.
	LongestCommand Metric = "longest_command_ms"
	WaitingBytes   Metric = "waiting_message_bytes"
	DeliveredBytes Metric = "delivered_message_bytes"
	NodeMemory     Metric = "node_peak_mib"
	ServerMemory   Metric = "server_peak_mib"

	RedisSubmitCPU   Metric = "redis_submit_us"
	RedisDeliveryCPU Metric = "redis_delivery_us"
	NodeSubmitCPU    Metric = "node_submit_us"
	NodeDeliveryCPU  Metric = "node_delivery_us"
	RedisIdleCPU     Metric = "redis_core_percent"
	NodeIdleCPU      Metric = "node_core_percent"
)

// MasterCPU is a Cluster master's share of the three masters' processor time.
func MasterCPU(master int) Metric { return Metric(fmt.Sprintf("master_%d_cpu_percent", master)) }

// MasterMemory is a Cluster master's share of the three masters' data.
func MasterMemory(master int) Metric { return Metric(fmt.Sprintf("master_%d_data_percent", master)) }

// MinRounds is the fewest rounds whose median may be published.
const MinRounds = 3

// Key names a series. A subject is a system, or a case that delayd is measured in.
func Key(part, subject string, metric Metric) string {
	return part + "/" + subject + "/" + string(metric)
}

// Run says where and with what some series were measured.
type Run struct {
	CPU       string            `json:"cpu"`
	Cores     int               `json:"cores"`
	MemoryGiB int               `json:"memory_gib"`
	Scale     float64           `json:"scale"`
	Versions  map[string]string `json:"versions"`
}

// File is the latest series of each key.
type File struct {
	// Runs are named by when they started.
	Runs map[string]Run `json:"runs"`
	// Settings says how each system was set up.
	Settings map[string]string `json:"settings"`
	Series   map[string]Series `json:"series"`
}

// New returns an empty file.
func New() *File {
	return &File{Runs: map[string]Run{}, Settings: map[string]string{}, Series: map[string]Series{}}
}

// Load reads a file. One that doesn't exist yet is empty.
func Load(path string) (*File, error) {
	f := New()
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return f, nil
	}
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, f); err != nil {
		return nil, fmt.Errorf("%s: %w; restore it, or delete it and run the benchmark again", path, err)
	}
	return f, nil
}

// Add appends a round to a series. The first of a run replaces those of earlier runs.
func (f *File) Add(run, key string, value float64) {
	series := f.Series[key]
	if series.Run != run {
		series = Series{Run: run}
	}
	series.Rounds = append(series.Rounds, value)
	f.Series[key] = series
}

// Save writes the file, less the runs that have no series left.
func (f *File) Save(path string) error {
	used := map[string]bool{}
	for _, series := range f.Series {
		used[series.Run] = true
	}
	saved := *f
	saved.Runs = maps.Clone(f.Runs)
	maps.DeleteFunc(saved.Runs, func(name string, _ Run) bool { return !used[name] })
	text, err := json.MarshalIndent(saved, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o600)
}
