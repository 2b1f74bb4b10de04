package image

import (
	"context"
	"sync"
)

// turn is a lock that can be held across network calls, since waiting for it ends with the context.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

func (t turn) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t turn) release() { <-t }

// memo makes each value once, however many ask at the same time. A failure is not kept.
type memo[V any] struct{ entries sync.Map }

type memoEntry[V any] struct {
	turn  turn
	made  bool
	value V
}

func (m *memo[V]) get(ctx context.Context, key string, create func() (V, error)) (value V, err error) {
	stored, _ := m.entries.LoadOrStore(key, &memoEntry[V]{turn: newTurn()})
	entry := stored.(*memoEntry[V])
	if err := entry.turn.take(ctx); err != nil {
		return value, err
	}
	defer entry.turn.release()
	if !entry.made {
		if entry.value, err = create(); err != nil {
			return value, err
		}
		entry.made = true
	}
	return entry.value, nil
}
