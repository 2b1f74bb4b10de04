package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/rollout"
)

// rolloutFlags says how a rollout of ECS tasks is judged.
type rolloutFlags struct {
	settle     settleFlag
	noRollback bool
}

func (r *rolloutFlags) register(command *cobra.Command) {
	f := command.Flags()
	f.Var(&r.settle, "settle", "how long ECS tasks with no health check must stay up")
	f.BoolVar(&r.noRollback, "no-rollback", false, "leave a failed ECS deployment in place, unless ECS rolls it back by itself")
}

// settleFlag is a duration that knows whether it was given, since firstgo.yaml has a say if not.
type settleFlag struct{ given *time.Duration }

func (s *settleFlag) Type() string { return "duration" }

func (s *settleFlag) String() string {
	if s.given == nil {
		return rollout.DefaultSettle.String()
	}
	return s.given.String()
}

func (s *settleFlag) Set(text string) error {
	d, err := time.ParseDuration(text)
	if err == nil && d < 0 {
		return diag.Input("usage", "--settle must not be negative")
	}
	s.given = &d
	return err
}
