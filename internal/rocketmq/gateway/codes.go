package gateway

import "github.com/delayd/delayd/internal/rocketmq/protocol"

// The codes of requests that only the gateway tells apart. RocketMQ lists them in RequestCode.java.
const (
	requestPutSetting       = 100
	requestGetSetting       = 101
	requestDeleteSetting    = 102
	requestRegisterBroker   = 103
	requestUnregisterBroker = 104
	requestStopWrites       = 205
	requestDeleteTopic      = 216
	requestRegisterTopic    = 217
	requestListSettings     = 219
	requestClusterTopics    = 224
	requestSystemTopics     = 304
	requestUnitTopics       = 311
	requestUnitSubTopics    = 312
	requestNonUnitSubTopics = 313
	requestConfigure        = 318
	requestDataVersion      = 322
	requestAllowWrites      = 327
	requestLitePull         = 361
	requestReplicas         = 901
	requestBrokerHeartbeat  = 904
	requestPop              = 200050
	requestNotification     = 200054
)

// lastVersionWithoutGoAway is release 5.3.1. A later client that gets [protocol.CodeGoAway] opens a
// new connection, and repeats its request there.
const lastVersionWithoutGoAway = 475

// isLongPoll reports whether a broker holds such a request until it has a message.
func isLongPoll(code int) bool {
	return code == protocol.RequestPull || code == requestLitePull || code == requestPop || code == requestNotification
}

// namesBrokers reports whether a name server's answer has addresses that clients send messages to.
func namesBrokers(code int) bool {
	return code == protocol.RequestRoute || code == protocol.RequestBrokers
}

// isLookup reports whether a request only reads what a name server tells any client.
func isLookup(code int) bool {
	switch code {
	case protocol.RequestRoute, protocol.RequestBrokers, protocol.RequestTopicList, requestGetSetting, requestListSettings,
		requestClusterTopics, requestSystemTopics, requestUnitTopics, requestUnitSubTopics, requestNonUnitSubTopics:
		return true
	}
	return false
}

// changesNameServer reports whether an admin tool means the request for every name server. They
// share nothing, so the tool sends it to each one that it knows.
func changesNameServer(code int) bool {
	switch code {
	case requestPutSetting, requestDeleteSetting, requestStopWrites, requestAllowWrites, requestDeleteTopic, requestRegisterTopic:
		return true
	}
	return false
}

// comesFromBroker reports whether only a broker sends such a request to a name server.
func comesFromBroker(code int) bool {
	switch code {
	case requestRegisterBroker, requestUnregisterBroker, requestDataVersion, requestReplicas, requestBrokerHeartbeat:
		return true
	}
	return false
}

// appendResponse appends the answer to a request, unless its sender wants none. The answer is in
// JSON, which is what a default broker writes, and so what every client reads.
func appendResponse(buf []byte, request protocol.Envelope, response *protocol.Frame) []byte {
	if !request.WantsResponse() {
		return buf
	}
	response.Opaque, response.Flag = request.Opaque, protocol.FlagResponse
	return response.Append(buf)
}

// failure returns a response that says who refuses, since the client takes the gateway for RocketMQ.
func failure(code int, reason string) *protocol.Frame {
	return &protocol.Frame{Code: code, Remark: "delayd's gateway: " + reason}
}
