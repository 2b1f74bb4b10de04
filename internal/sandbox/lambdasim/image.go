package lambdasim

import (
	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
)

func imageCode(sim.Scope, string) (Code, error) { return Code{}, sim.NotModelled("image functions") }
