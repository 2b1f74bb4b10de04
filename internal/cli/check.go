package cli

import (
	"context"

	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/project"
	"github.com/firstgo-dev/firstgo/internal/unit"
)

func (w *workspace) probe(context.Context, project.Check) (unit.Evidence, error) {
	return unit.Evidence{}, diag.Input("unsupported", "check: is not available in this build")
}
