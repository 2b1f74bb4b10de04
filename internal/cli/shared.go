package cli

import (
	"reflect"
	"sync"
)

// shared returns the run's one value of a type, and makes it on first use, so
// that a command pays only for what it needs.
func shared[T any](a *app, create func() T) T {
	once, _ := a.values.LoadOrStore(reflect.TypeFor[T](), sync.OnceValue(create))
	return once.(func() T)()
}
