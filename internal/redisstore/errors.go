package redisstore

import (
	"errors"

	"github.com/delayd/delayd/internal/redisstore/connect"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
)

// The errors that users see, which package store describes. A call that names a
// message can also fail with the errors of package message.
var (
	ErrUnavailable = connect.ErrUnavailable
	ErrFull        = connect.ErrFull
	ErrBusy        = script.ErrBusy
	ErrNewerFormat = record.ErrNewerFormat
	ErrCorrupt     = record.ErrCorrupt
	ErrShardCount  = errors.New("the number of shards can't change in place; leave shards unset, or export and import into a new namespace")
)

// ErrLeaseLost means that another node has the shard, or may have.
var ErrLeaseLost = errors.New("the shard's lease is lost")
