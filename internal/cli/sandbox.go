package cli

import (
	"context"

	"github.com/firstgo-dev/firstgo/internal/cloud"
	"github.com/firstgo-dev/firstgo/internal/diag"
)

func (w *workspace) openSandbox(context.Context, string) (cloud.Dialer, error) {
	return nil, diag.Input("unsupported", "--sandbox is not available in this build")
}
