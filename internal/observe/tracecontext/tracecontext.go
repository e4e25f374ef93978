// Package tracecontext carries a W3C trace context from a request's headers,
// through a message's properties, to a webhook's headers. It needs no OpenTelemetry.
package tracecontext

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/delayd/delayd/message"
)

// The names of the two properties, which are those of the headers.
const (
	ParentProperty = "traceparent"
	StateProperty  = "tracestate"
)

// These are spelt as net/http keeps them, so that looking for one allocates nothing.
const (
	parentHeader = "Traceparent"
	stateHeader  = "Tracestate"
)

// W3C's limits on a tracestate. One that is too long loses its long members first.
const (
	maxStateBytes   = 512
	maxMembers      = 32
	longMemberBytes = 128
)

// knownFlags are "sampled" and "random". Some consumers drop a context that has any other.
const knownFlags = 0b11

// parentForm is a version, a trace id, a span id and flags, in lower-case hex.
const parentForm = "vv-tttttttttttttttttttttttttttttttt-ssssssssssssssss-ff"

var memberForm = regexp.MustCompile(`^[a-z0-9][a-z0-9_*/@-]{0,255}=[ -+\--<>-~]{1,256}$`)

// Context is well-formed, and so is safe in a header and in a property. The zero value is no trace.
type Context struct {
	Parent, State string
}

// FromHeader returns a request's context. What is malformed is left out.
func FromHeader(header http.Header) Context {
	if len(header[parentHeader]) != 1 {
		return Context{}
	}
	return parse(header[parentHeader][0], strings.Join(header[stateHeader], ","))
}

// FromProperties returns a message's context. What is malformed is left out.
func FromProperties(properties map[string]string) Context {
	parent, ok := properties[ParentProperty]
	if !ok {
		return Context{}
	}
	return parse(parent, properties[StateProperty])
}

// SetHeader puts the context, if there is one, in a request's headers.
func (c Context) SetHeader(header http.Header) {
	if c.Parent != "" {
		header.Set(parentHeader, c.Parent)
	}
	if c.State != "" {
		header.Set(stateHeader, c.State)
	}
}

// AddTo gives the context to a message that has no traceparent of its own, in a copy of its properties.
// It leaves out what would take them over their limits, since a trace must not get a message refused.
func (c Context) AddTo(m *message.Message) {
	if c.Parent == "" {
		return
	}
	properties := make(map[string]string, len(m.Properties)+2)
	maps.Copy(properties, m.Properties)
	if add(properties, ParentProperty, c.Parent) {
		add(properties, StateProperty, c.State)
		m.Properties = properties
	}
}

// add sets a property, unless it is there already or would pass a limit, and reports whether it did.
func add(properties map[string]string, name, value string) bool {
	size := len(name) + len(value)
	for name, value := range properties {
		size += len(name) + len(value)
	}
	if _, has := properties[name]; has || value == "" || len(properties) >= message.MaxProperties || size > message.MaxPropertyBytes {
		return false
	}
	properties[name] = value
	return true
}

// parse returns the zero Context for a malformed traceparent. Of a later version than 00, it keeps
// the fields that 00 has, as the standard asks.
func parse(parent, state string) Context {
	parent = trimSpace(parent)
	if !hasParentForm(parent) {
		return Context{}
	}
	parent, extra := parent[:len(parentForm)], parent[len(parentForm):]
	version, traceID, spanID := parent[:2], parent[3:35], parent[36:52]
	if version == "ff" || extra != "" && (version == "00" || extra[0] != '-') || isZero(traceID) || isZero(spanID) {
		return Context{}
	}
	if flags, _ := strconv.ParseUint(parent[53:], 16, 8); version != "00" || flags > knownFlags { // They are two digits.
		parent = fmt.Sprintf("00-%s-%s-%02x", traceID, spanID, flags&knownFlags)
	}
	return Context{Parent: parent, State: parseState(state)}
}

func hasParentForm(text string) bool {
	if len(text) < len(parentForm) {
		return false
	}
	for i := range len(parentForm) {
		allowed := "0123456789abcdef"
		if parentForm[i] == '-' {
			allowed = "-"
		}
		if strings.IndexByte(allowed, text[i]) < 0 {
			return false
		}
	}
	return true
}

// parseState returns a tracestate cut to its limit, or "" if any of its members is malformed.
func parseState(state string) string {
	var members, keys []string
	for member := range strings.SplitSeq(state, ",") {
		member = trimSpace(member)
		if member == "" {
			continue
		}
		key, _, _ := strings.Cut(member, "=")
		if len(members) == maxMembers || !memberForm.MatchString(member) || slices.Contains(keys, key) {
			return ""
		}
		members, keys = append(members, member), append(keys, key)
	}
	for {
		state = strings.Join(members, ",")
		if len(state) <= maxStateBytes {
			return state
		}
		drop := len(members) - 1
		for i, member := range members {
			if len(member) > longMemberBytes {
				drop = i
			}
		}
		members = slices.Delete(members, drop, drop+1)
	}
}

func trimSpace(text string) string { return strings.Trim(text, " \t") }

func isZero(id string) bool { return strings.Trim(id, "0") == "" }
