package telemetry

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
)

// durabilityCollector shows how safe acknowledged writes are in Redis. It leaves out what it can't read.
type durabilityCollector struct {
	store Store

	replicas, missing, rollbacks, lastRollback *prometheus.Desc
}

func newDurabilityCollector(store Store) *durabilityCollector {
	describe := func(name, help string) *prometheus.Desc { return prometheus.NewDesc(name, help, nil, nil) }
	return &durabilityCollector{
		store:     store,
		replicas:  describe("delayd_redis_replicas", "The replicas that confirm each write with --durability auto; in a Cluster, the fewest of any master."),
		missing:   describe("delayd_redis_replicas_missing", "The replicas that Redis has lost within a day; in a Cluster, the most of any master."),
		rollbacks: describe("delayd_redis_rollbacks_total", "How often this node found that Redis had gone back to older data."),
		lastRollback: describe("delayd_redis_last_rollback_timestamp_seconds",
			"When any node last found that Redis had gone back to older data, or 0."),
	}
}

func (c *durabilityCollector) Describe(descriptions chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{c.replicas, c.missing, c.rollbacks, c.lastRollback} {
		descriptions <- d
	}
}

func (c *durabilityCollector) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	status, err := c.store.Durability().Status(ctx)
	if err != nil {
		return
	}
	metrics <- gaugeOf(c.replicas, float64(status.Replicas))
	metrics <- gaugeOf(c.missing, float64(status.Missing))
	metrics <- gaugeOf(c.lastRollback, float64(max(0, status.Rollback.NoticedAt.Unix())))
	metrics <- prometheus.MustNewConstMetric(c.rollbacks, prometheus.CounterValue, float64(status.Rollbacks))
}
