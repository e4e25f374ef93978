package mqgroup

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
)

// Members that send no filter with their pulls get what these hashes let through.
func TestASubscriptionHasJavasHashesOfItsTags(t *testing.T) {
	assert.Equal(t, []json.Number{"2112", "765734", "1772899"}, NewSubscription("t", "", " Aa ||已付|| 😀").Hashes)
	for _, everything := range []string{"", " * ", "||"} {
		s := NewSubscription("t", "TAG", everything)
		assert.Equal(t, "*", s.Expression)
		assert.Empty(t, s.Tags)
	}
}
