package cli

import (
	"github.com/spf13/cobra"

	"github.com/firstgo-dev/firstgo/internal/kind/copilot"
	"github.com/firstgo-dev/firstgo/internal/unit"
)

func init() {
	kinds = append(kinds, func(w *workspace) unit.Kind { return copilot.Kind(w.copilotOptions()) })
	kindFlags = append(kindFlags, func(a *app, command *cobra.Command) { a.imageOnly().register(command) })
}

type imageOnlyFlag struct{ given bool }

func (a *app) imageOnly() *imageOnlyFlag {
	return shared(a, func() *imageOnlyFlag { return &imageOnlyFlag{} })
}

func (f *imageOnlyFlag) register(command *cobra.Command) {
	command.Flags().BoolVar(&f.given, "image-only", false, "deploy only a Copilot workload's images, and list the changes that are left")
}

func (w *workspace) copilotOptions() copilot.Options {
	return copilot.Options{AWS: w.aws, Images: w.images, Settle: w.serviceOptions().Settle, ImageOnly: w.imageOnly().given}
}
