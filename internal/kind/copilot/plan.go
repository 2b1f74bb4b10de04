package copilot

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/kind/copilot/adopt"
	"github.com/firstgo-dev/firstgo/internal/kind/stack"
	"github.com/firstgo-dev/firstgo/internal/kind/stack/cfn"
	"github.com/firstgo-dev/firstgo/internal/kind/stack/template"
	"github.com/firstgo-dev/firstgo/internal/report"
	"github.com/firstgo-dev/firstgo/internal/unit"
)

// payload is a plan's own data.
type payload struct {
	// ChangeSet is nil if only the tasks are to be replaced.
	ChangeSet *cfn.ChangeSet `json:"change_set,omitempty"`
	// ReplacesTasks says that the change set should make a new task definition.
	ReplacesTasks bool `json:"replaces_tasks,omitempty"`
	// Force asks for a new deployment if it does not.
	Force     bool           `json:"force,omitempty"`
	Key       string         `json:"key"`
	Version   string         `json:"version,omitempty"`
	Artifacts unit.Artifacts `json:"artifacts,omitempty"`
	// Deployed still has the task definition from before.
	Deployed deployed `json:"deployed"`
}

// updateNote is the journal's copy of the payload whose change set is being run.
const updateNote = "copilot update"

func (p *place) following() cfn.Following {
	return cfn.Following{WatchService: stack.WatchService(p.manager)}
}

// Plan implements unit.Unit.
func (u *workload) Plan(ctx context.Context, request unit.Request) (plan unit.Plan, err error) {
	p, err := u.locate(ctx)
	if err != nil {
		return plan, err
	}
	earlier, err := p.cfn.Resume(ctx, p.following(), request.Journal)
	if err != nil {
		return plan, err
	}
	task := report.Start(ctx, "comparing with stack %s", p.stack)
	defer task.End()
	pl := &planner{workload: u, place: p, request: request, earlier: earlier, began: time.Now()}
	err = cfn.Retry(ctx, p.stack, func(ctx context.Context) (err error) {
		plan, err = pl.plan(ctx)
		return err
	})
	if err != nil {
		return plan, u.explainSecrets(err)
	}
	plan.Target, err = u.Target(ctx)
	return plan, err
}

type planner struct {
	*workload
	place   *place
	request unit.Request
	earlier *cfn.Earlier
	began   time.Time
}

func moved(stack string) error {
	return diag.New("change-set-failed", "stack %s keeps changing while it is planned", stack).Because(cfn.ErrMoved)
}

func (pl *planner) plan(ctx context.Context) (plan unit.Plan, err error) {
	p := pl.place
	settled, err := p.cfn.Settle(ctx, p.stack, false)
	if err != nil {
		return plan, err
	}
	readAt := time.Now()
	l, err := pl.read(ctx, p, settled)
	if err != nil {
		return plan, err
	}
	if pl.lagging(l, readAt) {
		return plan, moved(p.stack)
	}
	var g *goal
	if restore := pl.request.Restore; restore != nil {
		g, err = pl.restoredGoal(ctx, p, l, *restore)
	} else {
		g, err = pl.goal(ctx, p, l, pl.request.Artifacts)
	}
	if err != nil {
		return plan, err
	}
	if err := pl.earlier.Judge(ctx, g.key); err != nil {
		return plan, err
	}

	plan = unit.Plan{Base: settled.Base(), Notes: g.notes}
	next := payload{ReplacesTasks: g.draft.ReplacesTasks(), Key: g.key, Version: g.version, Artifacts: g.artifacts, Deployed: describe(l, g.draft, g.images)}
	why, err := pl.whyForce(ctx, l, g)
	if err != nil {
		return plan, err
	}
	if next.Force = why != "" && !l.IsJob(); pl.request.Force && l.IsJob() {
		plan.Notes = append(plan.Notes, "a job has no running tasks for --force to replace")
	}
	if len(g.draft.Edits) > 0 || g.tags != nil {
		rescaled, err := pl.rescaling(ctx, l, next.Deployed)
		if err != nil {
			return plan, err
		}
		if err := pl.propose(ctx, l, g, &next); err != nil {
			return plan, err
		}
		plan.Changes, plan.Notes = changesOf(l, g, next.ChangeSet), append(plan.Notes, rescaled...)
	} else if next.Version == "" {
		next.Version = pl.liveVersion(next.Deployed)
	}
	if next.Force && !next.ReplacesTasks {
		plan.Changes = append(plan.Changes, unit.Change{Action: unit.Modify, Resource: adopt.Service, Type: "AWS::ECS::Service", Note: "a new deployment, " + why})
	}
	if len(plan.Changes) == 0 {
		plan.Current, plan.Attached = new(next.Deployed.applied(next.Version, next.Artifacts)), pl.earlier.Deployed(g.key)
		return plan, nil
	}
	plan.Payload, err = json.Marshal(next)
	return plan, err
}

// finished returns the update of an interrupted run that has since succeeded.
func (pl *planner) finished() (update payload, found bool) {
	found = pl.request.Journal.Recall(updateNote, &update) && pl.earlier.Deployed(update.Key)
	return update, found
}

func (pl *planner) lastDeployed() (d deployed, found bool) {
	last := pl.request.Last
	return d, last != nil && last.Kind == kindName && last.Status.Good() && json.Unmarshal(last.Applied.Payload, &d) == nil
}

// lagging reports whether what was read may be from before an update that has only just ended.
func (pl *planner) lagging(l *live, readAt time.Time) bool {
	if update, found := pl.finished(); found {
		unreplaced := update.ReplacesTasks && l.taskDefinition == update.Deployed.TaskDefinition
		return readAt.Sub(pl.began) < readLag && (unreplaced || update.Deployed.differs(l.Template, l.Parameters) != "")
	}
	last := pl.request.Last
	if last == nil || readAt.Sub(last.Time) > readLag {
		return false
	}
	d, found := pl.lastDeployed()
	if !found { // it failed or was of another kind, so there is nothing to hold the reads against
		return readAt.Sub(last.Time) < briefLag
	}
	return l.taskDefinition != d.TaskDefinition || d.differs(l.Template, l.Parameters) != ""
}

// liveVersion keeps the name that a rollback gave to what is live.
func (pl *planner) liveVersion(d deployed) string {
	if last, found := pl.lastDeployed(); found && last.version() == d.version() {
		return pl.request.Last.Applied.Version
	}
	return d.version()
}

// whyForce says why the run must end in a new deployment, or returns "".
func (pl *planner) whyForce(ctx context.Context, l *live, g *goal) (string, error) {
	if update, found := pl.finished(); l.IsJob() || found && update.Key == g.key && l.taskDefinition != update.Deployed.TaskDefinition {
		return "", nil
	}
	service, err := pl.place.service(ctx, l.service)
	switch {
	case err != nil:
		return "", err
	case service.Begun(pl.request.Journal, forceStep(l.taskDefinition)):
		return "which an interrupted run began", nil
	case pl.request.Force:
		return "as --force asks", nil
	case slices.ContainsFunc(slices.Collect(maps.Values(g.images)), pinned.loose):
		return "since an image goes by a tag that may have moved", nil
	}
	return "", nil
}

// rescaling notes that an update takes a service that was scaled from outside its stack back to the fixed count.
func (pl *planner) rescaling(ctx context.Context, l *live, d deployed) (notes []string, err error) {
	count, fixed := d.Sizes[adopt.CountParameter]
	if !fixed {
		return nil, nil
	}
	service, err := pl.place.service(ctx, l.service)
	if err != nil {
		return nil, err
	}
	now, err := service.Describe(ctx)
	if err != nil || now == nil {
		return nil, err
	}
	if desired := strconv.Itoa(int(now.DesiredCount)); desired != count && desired != l.Parameters[adopt.CountParameter] {
		notes = append(notes, "something else has scaled the service to "+desired+", and this update may set it to the count of "+count)
	}
	return notes, nil
}

// propose makes the change set.
func (pl *planner) propose(ctx context.Context, l *live, g *goal, next *payload) error {
	p := pl.place
	update, err := g.draft.Update(g.witnesses)
	if err != nil {
		return err
	}
	proposal := cfn.Proposal{
		Stack: p.stack, Body: update.Template, Parameters: update.Parameters, Keep: update.Keep, Tags: g.tags, Role: p.ExecutionRole,
		Capabilities: []string{"CAPABILITY_IAM", "CAPABILITY_NAMED_IAM", "CAPABILITY_AUTO_EXPAND"},
	}
	next.Deployed.Fingerprint = template.Fingerprint(cmp.Or(update.Template, l.Template))
	if len(update.Template) > template.MaxInline {
		if proposal.URL, err = pl.upload(ctx, p, l, update.Template); err != nil {
			return err
		}
		proposal.Body = ""
	}
	if next.ChangeSet, err = p.cfn.Propose(ctx, l.stack, proposal, pl.request.Journal); err != nil {
		return err
	} else if next.ChangeSet == nil {
		return diag.New("change-set-failed", "CloudFormation finds nothing to change in stack %s, though it does not show what was asked for", p.stack).Because(cfn.ErrMoved)
	}
	// The template was read before the images were pushed. Sending it must not undo an update made since.
	if now, err := p.cfn.Describe(ctx, p.stack); err != nil {
		return err
	} else if now.Base() != l.stack.Base() {
		return cmp.Or(p.cfn.Discard(ctx, next.ChangeSet), moved(p.stack))
	}
	return nil
}

// changesOf puts the manifest's own terms ahead of CloudFormation's.
func changesOf(l *live, g *goal, set *cfn.ChangeSet) []unit.Change {
	own := unit.Change{Action: unit.Modify, Resource: l.Name, Type: cfn.StackType, Fields: g.draft.Edits}
	for _, key := range slices.Sorted(maps.Keys(g.tags)) {
		if old := l.stack.Tags[key]; old != g.tags[key] {
			own.Fields = append(own.Fields, unit.Field{Name: "tag " + key, Old: old, New: g.tags[key]})
		}
	}
	changes := []unit.Change{own}
	for _, change := range set.Changes {
		// CloudFormation cannot foresee what Copilot's count reader returns, and so doubts it and what follows from it.
		if change.Conditional && (change.Type == "Custom::DynamicDesiredCountFunction" || strings.HasPrefix(change.Type, "AWS::ApplicationAutoScaling::")) {
			change.Harmless = true
		}
		changes = append(changes, change)
	}
	return changes
}
