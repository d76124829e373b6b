package llm

import (
	"errors"
	"time"
)

// The kinds of failure. A back end classifies a failure once; callers use errors.Is.
var (
	ErrUnreachable = errors.New("the model could not be reached")
	ErrCut         = errors.New("the reply was cut off")
	ErrBusy        = errors.New("the provider is busy or failing")
	ErrAuth        = errors.New("the provider refused the key")
	ErrSpend       = errors.New("the provider's spending limit is reached")
	ErrNoModel     = errors.New("the provider does not know the model")
	ErrOverflow    = errors.New("the conversation does not fit the model's context window")
	ErrThinking    = errors.New("the provider refused the replayed thinking")
	ErrNoTools     = errors.New("the model takes no tools")
	ErrRequest     = errors.New("the provider refused the request")
	ErrReply       = errors.New("the provider's reply is not understood")
)

// An Error is a failure of a known kind, with the provider's own words.
type Error struct {
	Kind   error
	Detail string
	// RetryAfter is how long the provider asked to wait, or zero.
	RetryAfter time.Duration
}

func (e *Error) Error() string {
	if e.Detail == "" {
		return e.Kind.Error()
	}
	return e.Kind.Error() + ": " + e.Detail
}

func (e *Error) Unwrap() error { return e.Kind }
