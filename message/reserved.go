package message

// The properties that delayd adds to a message that it sends to a broker. A submitted message may
// have no property whose name starts with DELAYD_.
const (
	// PropertyID holds the message's id.
	PropertyID = reservedPrefix + "ID"
	// PropertyDueMs holds its due time, in Unix milliseconds.
	PropertyDueMs = reservedPrefix + "DUE_MS"

	reservedPrefix = "DELAYD_"
)
