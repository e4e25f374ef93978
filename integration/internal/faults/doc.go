// Package faults tests delayd's promises while things break.
//
// A round of the fault run puts three real nodes under a [Workload] and a plan
// of faults from [Rounds], both made from one seed, and records a [History]: what
// callers asked and were told, what was broken when, and what reached the brokers
// and the webhook. [Check] reads that history, and trusts nothing else. The seed
// replays what is done to the nodes, but not how their threads interleave, nor
// which calls are left out because a node has too many unanswered.
//
// The run itself needs Redis and RocketMQ, so it is in the tests of
// integration/faults. docs/contributing/testing.md describes it.
package faults
