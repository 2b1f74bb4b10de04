package cli

import (
	"context"

	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/project"
	"github.com/firstgo-dev/firstgo/internal/unit"
)

// since returns the units whose own inputs have changed since ref, which may be "deployed".
func (w *workspace) since(context.Context, *project.Project, string) ([]unit.Definition, error) {
	return nil, diag.Input("unsupported", "--since is not available in this build")
}

// revision returns the engine's Revision hook.
func (w *workspace) revision() func(context.Context) unit.Revision { return nil }

// refuseOlder is the engine's Admit hook.
func (w *workspace) refuseOlder(context.Context, unit.Receipt, unit.Revision) error { return nil }
