package script

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestScanFillsFieldsInTheScriptsOrder(t *testing.T) {
	answers, err := parseReply([]any{int64(7), []any{int64(Limited), "a", int64(1), int64(2), int64(3), "b", "c", int64(4)}, int64(Fenced)}, 2)
	require.NoError(t, err)
	type reply struct {
		text    string
		flag    bool
		ms      int64
		count   int
		texts   []string
		numbers []int64
	}
	var got reply
	scan := func(a Answer) Answer {
		return a.Scan(&got.text, &got.flag, &got.ms, &got.count, &got.texts, &got.numbers)
	}

	assert.True(t, answers[0].More())
	assert.Equal(t, Answer{Code: Limited, Now: time.UnixMicro(7)}, scan(answers[0]), "nothing is left")
	assert.Equal(t, reply{"a", true, 2, 3, []string{"b", "c"}, []int64{4}}, got)

	assert.False(t, scan(answers[1]).More())
	assert.Equal(t, reply{text: "a", flag: true, ms: 2, count: 3}, got, "a missing value changes no field")
	assert.Panics(t, func() { answers[0].Scan(got.text) })
}

func TestScanAllocatesNothing(t *testing.T) {
	a := Answer{Texts: []string{"a", "b"}, Numbers: []int64{1}}
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		var text string
		var number int64
		var rest []string
		a.Scan(&text, &number, &rest)
	}))
}
