// Package partial is the former home of [mqgroup.PartialError].
package partial

import "github.com/delayd/delayd/internal/rocketmq/mqgroup"

// Error is [mqgroup.PartialError].
type Error = mqgroup.PartialError
