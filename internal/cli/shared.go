package cli

import (
	"reflect"
	"sync"
)

// shared returns the run's one value of a type, and makes it on first use. It is
// how the files of this package keep state of their own for the length of a run.
func shared[T any](a *app, create func() T) T {
	once, _ := a.values.LoadOrStore(reflect.TypeFor[T](), sync.OnceValue(create))
	return once.(func() T)()
}
