package devbroker

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/delayd/delayd/internal/rocketmq/protocol"
)

type (
	frame  = protocol.Frame
	fields = protocol.Fields
)

// A refusal is an error with the response code that tells a client of it.
type refusal struct {
	code   int
	remark string
}

func (r *refusal) Error() string { return r.remark }

func refuse(code int, format string, args ...any) error {
	return &refusal{code: code, remark: fmt.Sprintf(format, args...)}
}

func errorResponse(err error) *frame {
	code := protocol.CodeSystemError
	if r, ok := errors.AsType[*refusal](err); ok {
		code = r.code
	}
	return &frame{Code: code, Remark: err.Error()}
}

func jsonResponse[T any](body T) (*frame, error) {
	data, err := json.Marshal(body)
	return &frame{Body: data}, err
}
