package redisstore

// PropertyStoredMs is the property in which a relay says when the broker stored
// the producer's request, in Unix milliseconds. That is when the message was asked for.
const PropertyStoredMs = "RELAY_STORED_MS"
