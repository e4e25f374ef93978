package tracecontext

import (
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/delayd/delayd/message"
)

const (
	traceID = "5c1e0a7d93b24f68a1d2e3f405162738"
	spanID  = "1a2b3c4d5e6f7081"
	parent  = "00-" + traceID + "-" + spanID + "-01"
)

func TestAMalformedParentIsIgnoredWithItsState(t *testing.T) {
	for name, values := range map[string][]string{
		"absent":           nil,
		"empty":            {""},
		"twice":            {parent, parent},
		"capitals":         {strings.ToUpper(parent)},
		"short":            {parent[:54]},
		"long":             {parent + "0"},
		"more in 00":       {parent + "-x"},
		"version ff":       {"ff" + parent[2:]},
		"zero trace":       {"00-" + strings.Repeat("0", 32) + "-" + spanID + "-01"},
		"zero span":        {"00-" + traceID + "-" + strings.Repeat("0", 16) + "-01"},
		"a line's end":     {parent + "\n"},
		"a second header":  {"01" + parent[2:] + "\r\nAuthorization: mine"},
		"a misplaced dash": {"00-" + traceID[1:] + "-0" + spanID + "-01"},
	} {
		assert.Zero(t, FromHeader(http.Header{"Traceparent": values, "Tracestate": {"a=1"}}), name)
	}
}

func TestAParentIsPassedOnAsVersion00(t *testing.T) {
	for given, want := range map[string]string{
		parent:                      parent,
		" \t" + parent + " ":        parent,
		parent[:53] + "00":          parent[:53] + "00",
		parent[:53] + "ff":          parent[:53] + "03",
		"7e" + parent[2:]:           parent,
		"7e" + parent[2:] + "-\r\n": parent,
	} {
		assert.Equal(t, Context{Parent: want}, FromProperties(map[string]string{"traceparent": given}), given)
	}
}

// members returns k0=vv..., k1=vv... with values of these lengths.
func members(lengths ...int) []string {
	all := make([]string, len(lengths))
	for i, length := range lengths {
		all[i] = fmt.Sprintf("k%d=%s", i, strings.Repeat("v", length))
	}
	return all
}

func TestAStateIsKeptWholeOrShortenedByMembers(t *testing.T) {
	short, mixed := members(120, 120, 120, 120, 120), members(200, 120, 200, 120)
	var many []string
	for i := range 33 {
		many = append(many, fmt.Sprintf("k%d=v", i))
	}
	for name, test := range map[string]struct{ given, want []string }{
		"several headers":       {[]string{"a=1 ,, b@c=x y", "", "d=2"}, []string{"a=1", "b@c=x y", "d=2"}},
		"32 members":            {many[:32], many[:32]},
		"the last go":           {short, short[:4]},
		"a long one goes first": {mixed, []string{mixed[0], mixed[1], mixed[3]}},
		"33 members":            {many, nil},
		"a key twice":           {[]string{"a=1,a=2"}, nil},
		"no value":              {[]string{"a=1,b"}, nil},
		"capitals":              {[]string{"A=1"}, nil},
		"a second header":       {[]string{"a=1\r\nAuthorization: mine"}, nil},
		"RocketMQ's separator":  {[]string{"a=1\x02DELAY\x011"}, nil},
		"not ASCII":             {[]string{"a=é"}, nil},
	} {
		got := FromHeader(http.Header{"Traceparent": {parent}, "Tracestate": test.given})
		assert.Equal(t, Context{parent, strings.Join(test.want, ",")}, got, name)
	}
}

func TestAContextTakesOnlyFreeNamesAndFreeRoom(t *testing.T) {
	type properties = map[string]string
	leavingBytes := func(free int) properties {
		return properties{"p": strings.Repeat("v", message.MaxPropertyBytes-1-free)}
	}
	leavingPlaces := func(free int) properties {
		all := properties{}
		for i := range message.MaxProperties - free {
			all[strconv.Itoa(i)] = "v"
		}
		return all
	}
	const parentBytes, stateBytes = len("traceparent" + parent), len("tracestate" + "a=1")
	both, parentAlone := properties{"traceparent": parent, "tracestate": "a=1"}, properties{"traceparent": parent}
	for name, test := range map[string]struct{ own, added properties }{
		"none":                 {nil, both},
		"its own parent":       {properties{"traceparent": "even a malformed one"}, nil},
		"its own state":        {properties{"tracestate": "b=2"}, parentAlone},
		"bytes for both":       {leavingBytes(parentBytes + stateBytes), both},
		"bytes for the parent": {leavingBytes(parentBytes + stateBytes - 1), parentAlone},
		"too few bytes":        {leavingBytes(parentBytes - 1), nil},
		"two places":           {leavingPlaces(2), both},
		"one place":            {leavingPlaces(1), parentAlone},
		"no place":             {leavingPlaces(0), nil},
	} {
		before, want := maps.Clone(test.own), properties{}
		maps.Copy(want, test.own)
		maps.Copy(want, test.added)
		m := message.Message{Topic: "orders", Due: message.After(0), Properties: test.own}
		Context{parent, "a=1"}.AddTo(&m)
		assert.Equal(t, want, m.Properties, name)
		assert.NoError(t, m.Validate(), name)
		assert.Equal(t, before, test.own, name)
	}
}

func TestNoTraceAllocatesNothing(t *testing.T) {
	header, m := http.Header{"Content-Type": {"text/plain"}}, message.Message{Properties: map[string]string{"a": "b"}}
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		FromHeader(header).AddTo(&m)
		FromProperties(m.Properties).SetHeader(header)
	}))
}

func FuzzAContextIsSafeEverywhereAndOpenTelemetryReadsIt(f *testing.F) {
	f.Add(parent, "a=1, b@c=2")
	f.Add("01"+parent[2:]+"-x", "a=\x01")
	f.Fuzz(func(t *testing.T, parent, state string) {
		c := parse(parent, state)
		if c == (Context{}) {
			return
		}
		require.Regexp(t, `^[ -~]{55,567}$`, c.Parent+c.State)
		header := http.Header{}
		c.SetHeader(header)
		require.Equal(t, c, FromHeader(header))
		read := trace.SpanContextFromContext(propagation.TraceContext{}.Extract(t.Context(), propagation.HeaderCarrier(header)))
		require.Equal(t, c.Parent[3:35], read.TraceID().String())
	})
}
