package message

import "time"

// The limits on a message, and on calls that carry several.
const (
	// MaxBodyBytes is a little under 4 MiB, so that a body which grows when it is compressed for
	// sending still fits a limit of that size.
	MaxBodyBytes = 4<<20 - 2<<10
	// MaxPropertyBytes bounds the names and values of the properties together. With the id, the tag
	// and the keys they stay under 32 KiB, which leaves a destination room to add its own.
	MaxPropertyBytes = 16 << 10
	MaxProperties    = 1000
	MaxIDBytes       = 128
	MaxTopicBytes    = 127
	MaxOrderKeyBytes = 512
	MaxTagBytes      = 1 << 10
	MaxRoomBytes     = 128
	MaxSourceIDBytes = 128
	MaxKeys          = 1000
	// MaxKeyBytes bounds the keys together.
	MaxKeyBytes = 8 << 10
	// MaxQueueNameBytes bounds the name of a queue's cluster, and that of its broker.
	MaxQueueNameBytes = 255

	// MaxDelay is 100 years. It also bounds a TTL and a remembered cancel.
	MaxDelay = 36525 * 24 * time.Hour

	MaxBatchMessages = 1000
	MaxBatchBytes    = 32 << 20

	DefaultPageSize = 100
	MaxPageSize     = 1000
)
