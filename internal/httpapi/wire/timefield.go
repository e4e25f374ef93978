package wire

import "strings"

// TimeField is the field in which a request gave its due time.
type TimeField string

// Blame makes the store's refusal of a due time name this field: a
// [message.Due] doesn't know delay from delay_ms. Any other error stays as it is.
func (f TimeField) Blame(err error) error {
	if plain, inMs := strings.CutSuffix(string(f), "_ms"); inMs && faultyField(err) == plain {
		return blame(string(f), err)
	}
	return err
}
