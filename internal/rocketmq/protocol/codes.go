package protocol

// Request codes. RocketMQ lists them, under other names, in RequestCode.java.
const (
	RequestSend           = 10
	RequestPull           = 11
	RequestSavedOffset    = 14
	RequestSaveOffset     = 15
	RequestCreateTopic    = 17
	RequestBrokerConfig   = 26
	RequestOffsetAtTime   = 29
	RequestMaxOffset      = 30
	RequestMinOffset      = 31
	RequestHeartbeat      = 34
	RequestUnregister     = 35
	RequestSendBack       = 36 // a consumer hands back a message that it failed on
	RequestMembers        = 38
	RequestMembersChanged = 40 // from the broker to a client
	RequestLock           = 41
	RequestUnlock         = 42
	RequestRoute          = 105
	RequestBrokers        = 106
	RequestSetGroup       = 200
	RequestGroups         = 201
	RequestTopicList      = 206
	RequestResetOffsets   = 220 // from the broker to a client
	RequestMemberReport   = 307 // to the broker, which asks the member
	RequestSendCompact    = 310 // RequestSend with one-letter field names
	RequestSendBatch      = 320
	RequestRecall         = 370
)

// Response codes. RocketMQ lists them in ResponseCode.java.
const (
	CodeSuccess          = 0
	CodeSystemError      = 1
	CodeBusy             = 2
	CodeUnsupported      = 3
	CodeFlushTimeout     = 10
	CodeNoSlave          = 11
	CodeSlaveTimeout     = 12
	CodeIllegalMessage   = 13
	CodeNotAvailable     = 14
	CodeOldVersion       = 15
	CodeNoPermission     = 16
	CodeNoTopic          = 17
	CodeNoNewMessage     = 19
	CodeNoMatch          = 20
	CodeOffsetMoved      = 21
	CodeNoOffset         = 22
	CodeBadParameter     = 29
	CodeNotLeader        = 501 // of a static topic's queue
	CodeIllegalOperation = 604 // such as a recall that comes too late
	CodeGoAway           = 1500
)

// Advice returns what to append to a broker's error text, for the codes whose fix is known.
func Advice(code int) string {
	if code == CodeNoPermission {
		return "; check the access key and the secret key, what the broker's ACL allows them, and the topic's permissions"
	}
	return ""
}

// Probe returns a request that tests a connection and a login, and changes nothing: it leaves a producer
// group that it never joined. A heartbeat won't do. RocketMQ 5.5's ACL refuses one that joins no group,
// and a broker disconnects a client that joins one and then falls silent.
func Probe() *Frame {
	return &Frame{Code: RequestUnregister, Fields: Fields{"clientID": "delayd", "producerGroup": "delayd-probe"}}
}
