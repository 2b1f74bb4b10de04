package stack

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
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
	v := &verifier{Stack: s, deployed: d, sources: map[string]map[string]template.Source{}}
	if v.cfn, err = cfn.New(ctx, s.aws); err != nil {
		return evidence, err
	}
	if err := v.patiently(ctx, "stack "+s.settings.Stack, v.checkStack); errors.Is(err, errBusy) {
		return unit.Evidence{Gaps: []string{err.Error()}}, nil
	} else if err != nil {
		return evidence, err
	}
	s.verified, evidence.Gaps = v.live, d.Gaps
	what := map[bool]string{true: "this template", false: "the resources of this template"}[d.Sent == ""]
	evidence.Observed = []string{fmt.Sprintf("stack %s is %s, with %s and these parameters", v.live.Name, v.live.Status, what)}

	if v.otherText {
		evidence.Observed = []string{fmt.Sprintf("stack %s is %s, with these parameters", v.live.Name, v.live.Status)}
		evidence.Gaps = append(evidence.Gaps, "the live template is not the text that was sent, which under AWS::LanguageExtensions proves nothing")
	}

	checks, err := v.functionChecks(ctx)
	if err != nil {
		return evidence, err
	}
	checks = append(checks, v.serviceChecks()...)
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
	text      string // its template
	otherText bool
	resources []cfn.Resource
	// sources holds what each live template says of its functions, by the path of its stack.
	sources map[string]map[string]template.Source
}

// patiently repeats look while it reports lag, for as long as lag could explain it.
func (v *verifier) patiently(ctx context.Context, what string, look func(context.Context) error) error {
	return wait.For(ctx, wait.Options{What: what, Timeout: 15 * time.Minute, Lag: min(max(time.Until(v.At.Add(readLag)), time.Nanosecond), readLag)},
		func(ctx context.Context) error { return cloud.Tolerate(look(ctx)) })
}

func drift(format string, args ...any) error {
	return wait.Lagging(diag.New("stack-drift", format, args...).Then("to put it back, deploy again with the values that you want; or find what else deploys this stack"))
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
	if v.text, err = v.cfn.Template(ctx, v.StackID); err != nil {
		return err
	}
	if v.otherText = template.Fingerprint(v.text) != v.Fingerprint; v.otherText && !v.Expanded {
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

// sourceOf reads where a function's code should come from, out of the live stack that holds it.
func (v *verifier) sourceOf(ctx context.Context, function string) (template.Source, error) {
	owner, id := path.Split(function)
	if _, read := v.sources[owner]; !read {
		var err error
		if v.sources[owner], err = v.readSources(ctx, strings.TrimSuffix(owner, "/")); err != nil {
			return template.Source{}, err
		}
	}
	return v.sources[owner][id], nil
}

// readSources returns nothing for a stack that cannot be made out, which leaves its functions unverified.
func (v *verifier) readSources(ctx context.Context, nested string) (_ map[string]template.Source, err error) {
	live, text := v.live, v.text
	if resource, found := v.resource(nested); found {
		if live, err = v.cfn.Describe(ctx, resource.PhysicalID); err != nil || live == nil {
			return nil, err
		}
		if text, err = v.cfn.Template(ctx, live.ID); err != nil {
			return nil, err
		}
	}
	identity, err := v.aws.Identity(ctx)
	values := map[string]string{
		"AWS::AccountId": identity.Account, "AWS::Region": identity.Region, "AWS::Partition": identity.Partition, "AWS::StackName": live.Name,
		"AWS::URLSuffix": map[bool]string{false: "amazonaws.com", true: "amazonaws.com.cn"}[identity.Partition == "aws-cn"],
	}
	t, unreadable := template.Parse(live.Name, []byte(text))
	if err != nil || unreadable != nil {
		return nil, err
	}
	for _, p := range t.Parameters() {
		if !p.NoEcho && !p.FromSSM() {
			values[p.Name] = live.Parameters[p.Name]
		}
	}
	return t.Sources(values), nil
}

func (v *verifier) resource(at string) (cfn.Resource, bool) {
	index := slices.IndexFunc(v.resources, func(r cfn.Resource) bool {
		return r.Path == at && r.PhysicalID != "" && r.Status != "DELETE_COMPLETE"
	})
	if index < 0 {
		return cfn.Resource{}, false
	}
	return v.resources[index], true
}
