package stack

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/firstgo-dev/firstgo/internal/cloud"
	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/kind/stack/cfn"
	"github.com/firstgo-dev/firstgo/internal/kind/stack/template"
	"github.com/firstgo-dev/firstgo/internal/report"
	"github.com/firstgo-dev/firstgo/internal/unit"
	"github.com/firstgo-dev/firstgo/internal/wait"
)

// readLag is how long after a deployment a read may still show what was there before.
const readLag = 30 * time.Second

const checksAtOnce = 8

var errBusy = errors.New("another operation is running on the stack")

// Verify implements unit.Unit.
func (s *Stack) Verify(ctx context.Context, applied unit.Applied) (evidence unit.Evidence, err error) {
	d, err := decode[deployed](applied.Payload, "receipt")
	if err != nil {
		return evidence, err
	}
	v := &verifier{Stack: s, deployed: d}
	if v.cfn, err = cfn.New(ctx, s.aws); err != nil {
		return evidence, err
	}
	if err := v.patiently(ctx, "stack "+s.settings.Stack, v.checkStack); errors.Is(err, errBusy) {
		return unit.Evidence{Gaps: []string{err.Error()}}, nil
	} else if err != nil {
		return evidence, err
	}
	s.verified, evidence.Gaps = v.live, d.Gaps
	evidence.Observed = []string{fmt.Sprintf("stack %s is %s, with this template and these parameters", v.live.Name, v.live.Status)}

	checks := v.serviceChecks()
	if len(d.Functions) > 0 {
		functions, err := v.functionChecks(ctx)
		if err != nil {
			return evidence, err
		}
		checks = append(functions, checks...)
	}
	found := make([]unit.Evidence, len(checks))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(checksAtOnce)
	for i, check := range checks {
		group.Go(func() (err error) {
			found[i], err = check(groupCtx)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return evidence, err
	}
	for _, part := range found {
		evidence.Add(part)
	}
	return evidence, nil
}

// check observes one function or service.
type check func(context.Context) (unit.Evidence, error)

type verifier struct {
	*Stack
	deployed
	cfn       *cfn.Client
	live      *cfn.Stack
	resources []cfn.Resource
}

// patiently repeats look while it reports lag, for as long as lag could explain it.
func (v *verifier) patiently(ctx context.Context, what string, look func(context.Context) error) error {
	return wait.For(ctx, wait.Options{What: what, Timeout: 15 * time.Minute, Lag: min(max(time.Until(v.At.Add(readLag)), time.Nanosecond), readLag)},
		func(ctx context.Context) error { return cloud.Tolerate(look(ctx)) })
}

func drift(format string, args ...any) error {
	return wait.Lagging(diag.New("stack-drift", format, args...).Then("deploy again to put it back, or find what else deploys this stack"))
}

func (v *verifier) checkStack(ctx context.Context) (err error) {
	name := v.settings.Stack
	if v.live, err = v.cfn.Describe(ctx, name); err != nil {
		return err
	}
	if v.live != nil {
		for _, output := range v.SecretOutputs {
			report.Secrets(ctx).Add(v.live.Outputs[output])
		}
	}
	switch {
	case v.live == nil:
		return drift("stack %s no longer exists", name)
	case v.live.ID != v.StackID:
		return drift("stack %s was deleted and made again", name)
	case v.live.Predates(v.UpdateSince):
		return drift("stack %s does not show the update that was run on it", name)
	case v.live.Busy():
		return wait.Lagging(fmt.Errorf("%w (%s), so what it runs is not settled", errBusy, v.live.Status))
	case !v.live.Steady():
		return drift("stack %s is %s", name, v.live.Status)
	}
	text, err := v.cfn.Template(ctx, v.StackID)
	if err != nil {
		return err
	}
	if template.Fingerprint(text) != v.Fingerprint {
		return drift("stack %s has another template than the one that was deployed", name)
	}
	for _, parameter := range slices.Sorted(maps.Keys(v.Checked)) {
		if live := v.live.Parameters[parameter]; !sameValue(v.Checked[parameter], live) {
			return drift("the parameter %s is %q, and was deployed as %q", parameter, live, v.Checked[parameter])
		}
	}
	if v.resources, err = v.cfn.Resources(ctx, v.StackID); err != nil {
		return err
	}
	for _, f := range v.Functions {
		if _, found := v.resource(f.Resource); !found && !f.Conditional {
			return drift("stack %s has no function %s", name, f.Resource)
		}
	}
	return nil
}

func (v *verifier) resource(path string) (cfn.Resource, bool) {
	at := slices.IndexFunc(v.resources, func(r cfn.Resource) bool {
		return r.Path == path && r.PhysicalID != "" && r.Status != "DELETE_COMPLETE"
	})
	if at < 0 {
		return cfn.Resource{}, false
	}
	return v.resources[at], true
}
