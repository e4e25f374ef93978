package backup

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/message"
)

var errCutShort = errors.New("the line stops in the middle of its JSON, so the file was cut short or its lines were wrapped")

// decodeOptions refuse an unknown field, rather than lose what it says, and read a time as the API does.
var decodeOptions = json.JoinOptions(
	json.RejectUnknownMembers(true),
	json.WithUnmarshalers(json.UnmarshalFromFunc(func(in *jsontext.Decoder, t *time.Time) error {
		token, err := in.ReadToken()
		if err == nil {
			*t, err = message.ParseTime(token.String())
		}
		return err
	})),
)

func decode[T any](text []byte, line T) error {
	return explain(json.Unmarshal(text, line, decodeOptions))
}

// explain rewords the library's errors, which speak of Go's types and can quote a payload.
func explain(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutShort
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("the JSON is malformed at byte %d (%.80v)", syntax.ByteOffset, syntax.Err) //nolint:errorlint // It is cut to a length.
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok || semantic.JSONPointer == "" {
		return errors.New("the line is not a JSON object")
	}
	field := strings.TrimPrefix(string(semantic.JSONPointer), "/")
	if errors.Is(err, json.ErrUnknownName) {
		return fmt.Errorf("%.64q is no field of such a line", field)
	}
	return fmt.Errorf("%.64q must be %s", field, describe(semantic.GoType))
}

func describe(t reflect.Type) string {
	switch t {
	case reflect.TypeFor[*time.Time](), reflect.TypeFor[time.Time]():
		return "an RFC 3339 time with an offset"
	case reflect.TypeFor[[]byte]():
		return "a string in base64"
	case reflect.TypeFor[[]string]():
		return "a list of strings"
	case reflect.TypeFor[bool]():
		return "true or false"
	case reflect.TypeFor[int](), reflect.TypeFor[int64]():
		return "a whole number"
	case reflect.TypeFor[float64]():
		return "a number"
	case reflect.TypeFor[map[string]string](), reflect.TypeFor[Counts](), reflect.TypeFor[record.Schedule]():
		return "an object"
	}
	return "a string"
}
