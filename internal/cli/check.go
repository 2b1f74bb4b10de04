package cli

import (
	"context"

	"github.com/firstgo-dev/firstgo/internal/probe"
	"github.com/firstgo-dev/firstgo/internal/project"
	"github.com/firstgo-dev/firstgo/internal/unit"
)

// probe runs a unit's check. A rehearsal makes none: the sandbox runs no code,
// and a real URL would answer for something that this run did not deploy.
func (w *workspace) probe(ctx context.Context, target unit.Target, check project.Check) (unit.Evidence, error) {
	if w.flags.sandbox {
		return probe.Omit(ctx, check, "the sandbox runs no code")
	}
	return probe.Run(ctx, w.aws, target, check)
}
