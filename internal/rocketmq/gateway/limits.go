package gateway

import "time"

// MaxConnections bounds a node's clients' connections. A client keeps one to the name server, and
// one to each broker that it uses.
const MaxConnections = 16_384

// The limits on memory, beside protocol.MaxFrameBytes.
const (
	// Each direction of a connection has a small buffer, and borrows a large one while it is busy.
	smallBufferBytes = 4 << 10
	largeBufferBytes = 64 << 10
	// maxLargeFrameBytes bounds, for the node, the clients' frames that don't fit in a large buffer.
	// More must wait. A broker's frames need no such budget, since they are streamed.
	maxLargeFrameBytes = 256 << 20

	// These bound the requests that wait for the parker. Each counts as its size and an overhead,
	// so the node's limit bounds their number too.
	maxQueuedRequests   = 1024
	maxQueuedBytes      = 16 << 20
	maxParkedBytes      = 256 << 20
	parkedOverheadBytes = 2 << 10

	// maxTrackedRequests bounds the requests of one connection whose codes are remembered.
	maxTrackedRequests = 4096
)

// The limits on time.
const (
	// idleTimeout bounds a client's silence. A broker closes an idle connection after two minutes, and
	// this is a little more, so that the broker is the one to decide.
	idleTimeout = 150 * time.Second
	// defaultKeepAlive is well within those two minutes, and above the 30 s between a client's heartbeats.
	defaultKeepAlive = 40 * time.Second
	// transferTimeout bounds a TLS handshake, the rest of a frame that has begun, and one write.
	transferTimeout = 15 * time.Second
	// bufferLinger is how long a silent connection keeps its large buffer.
	bufferLinger = time.Second

	// A client gives a request 3 s. These leave it the time to try elsewhere.
	dialTimeout     = 2 * time.Second
	failoverTimeout = time.Second // for a name server that is not the last to be tried
	slotTimeout     = time.Second
	// lookupTimeout is for the last name server to be tried.
	lookupTimeout = 3 * time.Second

	// redialAfter is how long a connection's requests are refused after its broker could not be dialled.
	redialAfter = time.Second
	// stalledAfter is how long the parker may work on a batch before a full queue stops waiting for it.
	stalledAfter = 500 * time.Millisecond
	// surveyInterval is how often each name server is asked for its brokers.
	surveyInterval = 2 * time.Second
)
