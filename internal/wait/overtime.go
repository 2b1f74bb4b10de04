package wait

import (
	"context"
	"slices"
	"time"
)

type stopsKey struct{}

// StopOn returns a context that is cancelled, with the same cause, when stop
// ends. Unlike a deadline, that also ends Overtime. It is for signals and for
// the loss of a lock.
func StopOn(ctx, stop context.Context) (context.Context, context.CancelFunc) {
	stops, _ := ctx.Value(stopsKey{}).([]context.Context)
	ctx, cancel := context.WithCancelCause(context.WithValue(ctx, stopsKey{}, append(slices.Clip(stops), stop)))
	if stop.Err() != nil {
		cancel(context.Cause(stop))
	}
	unwatch := context.AfterFunc(stop, func() { cancel(context.Cause(stop)) })
	return ctx, func() {
		unwatch()
		cancel(nil)
	}
}

// Overtime returns a context with limit to run, even if ctx's deadline has
// passed, for explaining or undoing what timed out. Whatever was given to
// StopOn still ends it.
func Overtime(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	stops, _ := ctx.Value(stopsKey{}).([]context.Context)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	for _, stop := range stops {
		if stop.Err() != nil {
			cancel()
		}
		unwatch := context.AfterFunc(stop, cancel)
		context.AfterFunc(ctx, func() { unwatch() })
	}
	return ctx, cancel
}

// grace is how long a record may take once the run's deadline has passed.
const grace = 30 * time.Second

// ToRecord returns a context for writing down what has happened. Like Overtime it
// outlasts ctx's deadline, but it never ends sooner, so a stalled write can be tried again.
func ToRecord(ctx context.Context) (context.Context, context.CancelFunc) {
	remaining := defaultTimeout
	if deadline, bounded := ctx.Deadline(); bounded {
		remaining = max(time.Until(deadline), 0)
	}
	return Overtime(ctx, remaining+grace)
}
