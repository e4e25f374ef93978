package redisstore

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/delayd/delayd/message"
)

// IsSourceOf reports whether a known message came from a request with this one's Source.
func (request *Request) IsSourceOf(known message.Status) bool {
	sum := sha256.Sum256([]byte(request.Source))
	return strings.Contains(known.DeliveryID, fmt.Sprintf("%X", sum[:offsetChecksum]))
}
