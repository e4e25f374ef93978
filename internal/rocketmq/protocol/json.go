package protocol

import (
	"bytes"
	"encoding/json"
	"regexp"
)

// stringOrBareKey matches strings only so as to step over them.
var stringOrBareKey = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?\d+\s*:|\{[^{}]*\}\s*:`)

// QuoteKeys turns RocketMQ's near-JSON into JSON. RocketMQ writes a map's key as a bare number, or as
// a flat object; each becomes a string that holds that text.
func QuoteKeys(body []byte) []byte {
	return stringOrBareKey.ReplaceAllFunc(body, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		return append(EncodeJSON(string(bytes.TrimRight(match, ": \t\r\n"))), ':')
	})
}

// EncodeJSON writes the body of a request or a response. Its type must be one that always encodes.
func EncodeJSON[T any](body T) []byte {
	data, _ := json.Marshal(body)
	return data
}
