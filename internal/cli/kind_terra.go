package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/firstgo-dev/firstgo/internal/kind/terra"
	"github.com/firstgo-dev/firstgo/internal/unit"
)

func init() {
	kinds = append(kinds,
		func(w *workspace) unit.Kind { return w.terraRunner().Terragrunt() },
		func(w *workspace) unit.Kind { return w.terraRunner().Terraform() },
	)
	kindFlags = append(kindFlags, func(a *app, command *cobra.Command) {
		if command.Name() == "deploy" {
			command.Flags().BoolVar(&a.terra().noVerify, "no-verify", false, "leave out the plan that checks a Terraform or Terragrunt apply")
		}
	})
}

// terraRun is what the two kinds share in one run of the command line.
type terraRun struct {
	noVerify bool
	runners  map[*workspace]*terra.Runner
}

func (a *app) terra() *terraRun {
	return shared(a, func() *terraRun { return &terraRun{runners: map[*workspace]*terra.Runner{}} })
}

func (w *workspace) terraRunner() *terra.Runner {
	run := w.terra()
	if run.runners[w] == nil {
		environment, _ := w.config.Environment(w.tree.Env) // the workspace has read it already
		run.runners[w] = terra.NewRunner(terra.Options{
			AWS: w.aws, StateDir: w.stateDir, CacheDir: w.cacheDir, Sandbox: w.flags.sandbox, NoVerify: run.noVerify,
			Place: terra.Place{
				Region: cmp.Or(w.flags.region, environment.Region), Profile: w.flags.profile,
				Role: environment.Role, Account: environment.Account,
			},
		})
	}
	return run.runners[w]
}
