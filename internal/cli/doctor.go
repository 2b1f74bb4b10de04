package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/doctor"
	"github.com/firstgo-dev/firstgo/internal/report"
	"github.com/firstgo-dev/firstgo/internal/unit"
)

func doctorCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Examine the credentials, account, region, clock, state and tools",
		Long: `Examine what a deploy needs of this machine, and exit with status 1 if something
would stop one. Its only write is a scratch object in the state, which it removes.`,
		Args: cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			w, err := a.workspace(ctx, needEnvironment)
			if err != nil {
				return err
			}
			findings := w.examine(ctx)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			var rows [][]string
			for _, finding := range findings {
				rows = append(rows, []string{finding.Name, string(finding.Status), finding.Detail})
				if finding.Status == doctor.Failed {
					report.Fail(report.ForUnit(ctx, finding.Name), finding.Error)
					err = exitStatus(exitFailed)
				}
			}
			report.Result(ctx, struct {
				Sandbox  bool             `json:"sandbox,omitempty"`
				Findings []doctor.Finding `json:"findings"`
			}{a.flags.sandbox, findings})
			a.print(ctx, table(rows))
			return err
		}),
	}
}

// examine goes on after a failure, so that one run shows all that is wrong.
func (w *workspace) examine(ctx context.Context) []doctor.Finding {
	var units []unit.Definition
	p, err := w.project(ctx)
	if err == nil {
		units = p.Below(w.here)
		_, err = p.Waves(units)
	}
	findings := append([]doctor.Finding{doctor.Of("project", diag.Count(len(units), "unit"), err)}, doctor.AWS(ctx, w.aws)...)
	if store, err := w.store(); err != nil {
		findings = append(findings, doctor.Of("state", "", err))
	} else {
		findings = append(findings, doctor.State(ctx, store))
	}
	return append(findings, doctor.Tools(ctx, units)...)
}
