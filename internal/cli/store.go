package cli

import (
	"context"

	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/state"
)

// store returns the project's locks, journals and receipts.
func (w *workspace) store(context.Context) (*state.Store, error) {
	url, err := w.config.StateURL(w.tree.Env)
	if err == nil && url != "" && !w.flags.sandbox {
		err = diag.Input("unsupported", "state: in S3 is not available in this build")
	}
	return state.New(state.Disk(w.stateDir)), err
}
