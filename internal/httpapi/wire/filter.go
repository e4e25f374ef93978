package wire

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/delayd/delayd/internal/intake/timetext"
	"github.com/delayd/delayd/message"
)

// FilterNames returns the filters of a listing and of a bulk cancel.
func FilterNames() []string {
	return []string{
		"topic", "state", "reason", "search", "id_prefix", "order_key", "key", "tag",
		"due_after", "due_before", "created_after", "created_before",
	}
}

// textFilters maps the filters' names to the query's fields. The order key is not among them,
// because an empty one is a filter too: it selects the messages that have none.
func textFilters(q *message.Query) map[string]*string {
	return map[string]*string{
		"topic": &q.Topic, "state": (*string)(&q.State), "reason": (*string)(&q.Reason),
		"search": &q.Search, "id_prefix": &q.IDPrefix, "key": &q.Key, "tag": &q.Tag,
	}
}

func timeFilters(q *message.Query) map[string]*time.Time {
	return map[string]*time.Time{
		"due_after": &q.DueAfter, "due_before": &q.DueBefore, "created_after": &q.CreatedAfter, "created_before": &q.CreatedBefore,
	}
}

// EncodeFilters returns those of a query's filters that are set.
func EncodeFilters(q *message.Query) url.Values {
	values := url.Values{}
	for name, text := range textFilters(q) {
		if *text != "" {
			values.Set(name, *text)
		}
	}
	for name, t := range timeFilters(q) {
		if !t.IsZero() {
			values.Set(name, t.UTC().Format(time.RFC3339Nano))
		}
	}
	if q.OrderKey != nil {
		values.Set("order_key", *q.OrderKey)
	}
	return values
}

// DecodeFilters is the reverse of [EncodeFilters], for a listing. There an empty topic or state means any.
func DecodeFilters(values url.Values) (q message.Query, err error) {
	for _, name := range FilterNames() {
		text := values.Get(name)
		if !values.Has(name) || text == "" && (name == "topic" || name == "state") {
			continue
		}
		if err := setFilter(&q, name, text); err != nil {
			return q, blame(name, err)
		}
	}
	return q, nil
}

// errNoValue refuses an empty filter. It is most likely a script's unset variable, and ignoring it
// would select more than was meant.
var errNoValue = errors.New("it has no value; give one, or leave the filter out")

func setFilter(q *message.Query, name, text string) (err error) {
	switch bound := timeFilters(q)[name]; {
	case name == "order_key":
		q.OrderKey = &text
	case text == "":
		err = errNoValue
	case bound != nil:
		*bound, err = ParseBound(text)
	default:
		*textFilters(q)[name] = text
	}
	return err
}

// ParseBound reads the time of a filter: RFC 3339 with an offset, or Unix milliseconds.
func ParseBound(text string) (time.Time, error) {
	if text != "" && strings.Trim(text, "0123456789") == "" {
		due, err := timetext.AtMs(text)
		if err != nil {
			return time.Time{}, fmt.Errorf("%.32s is no likely time in Unix milliseconds; check its unit, or use RFC 3339", text)
		}
		t, _ := due.Time()
		return t, nil
	}
	t, err := message.ParseTime(text)
	switch {
	case err != nil && strings.LastIndexByte(text, ' ') == len(text)-len(" 08:00") && len(text) > len(time.DateTime):
		err = fmt.Errorf("%w, and in a URL write the + as %%2B", err)
	case err == nil && t.Unix() < 0: // The zero time would mean no bound.
		err = fmt.Errorf("%.64q is before 1970; check the year", text)
	}
	return t, err
}

// decodeFilter reads the filters as an object. Unlike elsewhere, null doesn't mean absent.
func decodeFilter(v jsontext.Value) (q message.Query, err error) {
	s := newScanner(v)
	defer s.release()
	if !s.enter('{') {
		return q, Invalid("filter", `it must be an object, such as {"topic": "orders", "tag": "v2"}`)
	}
	var seen fieldSet
	for s.more() {
		name, err := seen.add(s.value(), FilterNames())
		if err != nil {
			return q, inFilter(err)
		}
		text, err := filterText(s.value(), timeFilters(&q)[name] != nil)
		if err == nil {
			err = setFilter(&q, name, text)
		}
		if err != nil {
			return q, inFilter(blame(name, err))
		}
	}
	if q.Topic == "" {
		return q, Invalid("filter.topic", "it is missing; a cancel by filter works on one topic")
	}
	return q, inFilter(q.Validate())
}

func filterText(v jsontext.Value, isTime bool) (string, error) {
	switch {
	case v.Kind() == 'n':
		return "", errNoValue
	case v.Kind() == '0' && isTime:
		return string(v), nil
	}
	return decodeString(v)
}

func inFilter(err error) error {
	if field := invalidField(err); field != "" {
		return blame("filter."+field, err)
	}
	return err
}
