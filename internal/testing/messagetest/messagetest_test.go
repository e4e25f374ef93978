package messagetest_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/delayd/delayd/internal/testing/messagetest"
	"github.com/delayd/delayd/message"
)

func TestFullSetsEveryField(t *testing.T) {
	full := messagetest.Full()
	if err := full.Validate(); err != nil {
		t.Fatal(err)
	}
	for field, value := range reflect.ValueOf(full).Fields() {
		if value.IsZero() {
			t.Errorf("give %s a value in messagetest.Full; the tests that then fail show where to carry it", field.Name)
		}
	}
}

func TestVaryChangesJustOneField(t *testing.T) {
	for _, field := range messagetest.Fields() {
		full := messagetest.Full()
		varied := messagetest.Vary(full, field)
		if err := varied.Validate(); err != nil {
			t.Errorf("with another %s: %v", field, err)
		}
		if got := messagetest.Diff(varied, full); !slices.Equal(got, []string{field}) {
			t.Errorf("varying %s changed %v", field, got)
		}
	}
}

type recorder struct {
	testing.TB
	failures []string
}

func (r *recorder) Errorf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}

func TestSameNamesTheLostField(t *testing.T) {
	got := messagetest.Full()
	got.Keys, got.Due = nil, message.Due{}
	r := &recorder{TB: t}
	messagetest.Same(r, got, messagetest.Full(), "Due")
	if len(r.failures) != 1 || !strings.Contains(r.failures[0], "Message.Keys") {
		t.Errorf("failures: %q", r.failures)
	}
}
