package image

import (
	"context"
	"sync"

	"github.com/firstgo-dev/firstgo/internal/wait"
)

// memo makes each value once, however many ask at the same time. A failure is not kept.
type memo[V any] struct{ entries sync.Map }

type memoEntry[V any] struct {
	turn  wait.Turn
	made  bool
	value V
}

func (m *memo[V]) get(ctx context.Context, key string, create func() (V, error)) (value V, err error) {
	stored, _ := m.entries.LoadOrStore(key, &memoEntry[V]{turn: wait.NewTurn()})
	entry := stored.(*memoEntry[V])
	if err := entry.turn.Take(ctx); err != nil {
		return value, err
	}
	defer entry.turn.Release()
	if !entry.made {
		if entry.value, err = create(); err != nil {
			return value, err
		}
		entry.made = true
	}
	return entry.value, nil
}
