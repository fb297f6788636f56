package probe

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"

	"github.com/davit-project/davit/devices"
)

// The parent writes a source, then requests, as JSON. It uses a socket of its own,
// because vendor libraries write to stdout and stderr.
const socketFD = 3

type request struct {
	Operation string
	Input     json.RawMessage
}

// reply is news from the child. One that is Done ends a call.
type reply struct {
	// Level and Message are those of a record from slog.JSONHandler.
	Level   slog.Level      `json:"level,omitempty"`
	Message string          `json:"msg,omitempty"`
	Library string          `json:",omitempty"`
	Done    bool            `json:",omitempty"`
	Output  json.RawMessage `json:",omitempty"`
	Error   *remoteError    `json:",omitempty"`
}

// remoteError is a back end's error after its way through the socket, with the cause that it wrapped.
type remoteError devices.Failure

func (e *remoteError) Error() string { return e.Message }
func (e *remoteError) Unwrap() error { return e.Cause }

// operation is one call that a parent can make, with the types of both ends.
type operation[In, Out any] struct{ name string }

var handlers = map[string]func(devices.Backend, json.RawMessage) (json.RawMessage, error){}

// define makes an operation of a method of B, an interface that a back end may implement.
// The name completes the sentence "its back end cannot …".
func define[B, In, Out any](name string, run func(B, In) (Out, error)) operation[In, Out] {
	handlers[name] = func(backend devices.Backend, encoded json.RawMessage) (json.RawMessage, error) {
		able, ok := backend.(B)
		if !ok {
			return nil, fmt.Errorf("its back end cannot %s", name)
		}
		var in In
		if err := json.Unmarshal(encoded, &in); err != nil {
			return nil, err
		}
		out, err := run(able, in)
		if err != nil {
			return nil, err
		}
		return json.Marshal(out)
	}
	return operation[In, Out]{name}
}

func (o operation[In, Out]) call(ctx context.Context, c *child, in In) (Out, error) {
	var out Out
	input, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	output, err := c.call(ctx, request{o.name, input})
	if err != nil {
		return out, err
	}
	err = json.Unmarshal(output, &out)
	return out, err
}

var discover = define("discover", func(b devices.Backend, _ struct{}) (devices.Found, error) { return b.Discover() })
