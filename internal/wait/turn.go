package wait

import (
	"context"

	"github.com/firstgo-dev/firstgo/internal/report"
)

// Turn is a lock that can be held across network calls, since waiting for it ends with the context.
type Turn chan struct{}

// NewTurn returns a Turn that nobody holds.
func NewTurn() Turn { return make(Turn, 1) }

// Take waits for the turn, which must then be released.
func (t Turn) Take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// TakeShowing is Take for a wait that may be long. what completes "waiting for …".
func (t Turn) TakeShowing(ctx context.Context, what string) error {
	defer report.Start(ctx, "waiting for %s", what).End()
	return t.Take(ctx)
}

// Release lets the next one in.
func (t Turn) Release() { <-t }
