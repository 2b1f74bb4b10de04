package ecssim

import (
	"strings"

	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
)

// image is what pulling a reference gives.
type image struct {
	Digest       string
	Architecture string   // empty if unknown
	Env          []string // NAME=value
}

// image takes it on trust that a reference outside the sandbox's own registry exists and never moves.
func (r *region) image(reference, architecture string) (image, error) {
	_, digest, pinned := strings.Cut(reference, "@")
	if !pinned {
		digest = "sha256:" + sim.Hash(reference)
	}
	return image{Digest: digest}, nil
}
