package terra

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/report"
	"github.com/firstgo-dev/firstgo/internal/unit"
)

// planFile is the name of the tool's plan in Plan.Files.
const planFile = "tfplan"

// lockTimeout comes first among the arguments, so that one of the user's own wins.
const lockTimeout = "-lock-timeout=30s"

// payload is Plan.Payload: what must still hold for the plan to be applied.
type payload struct {
	// Dependencies holds a digest of the outputs that were used, by the path from the unit to their folder.
	Dependencies map[string]string `json:"dependencies,omitempty"`
	// Proposal is a digest of the changes. It is set if they rest on reads that only another plan can repeat.
	Proposal string `json:"proposal,omitempty"`
}

// proposal is one plan made by the tool.
type proposal struct {
	file    []byte
	plan    *tfjson.Plan
	changes []unit.Change
	outputs []string
	log     *transcript
}

func (p proposal) empty() bool { return len(p.changes)+len(p.outputs) == 0 }

// partial is true of a plan that leaves resources out, as -target does. OpenTofu tells only in a warning.
func (p proposal) partial() bool {
	const warning = "Resource targeting is in effect"
	return p.plan.Complete != nil && !*p.plan.Complete || p.log.has(warning) || strings.Contains(p.log.stdout.String(), warning)
}

func (p proposal) digest() string {
	return digest(slices.DeleteFunc(slices.Clone(p.plan.ResourceChanges), func(r *tfjson.ResourceChange) bool {
		return r.Change == nil || r.Change.Actions.NoOp()
	}), p.plan.OutputChanges)
}

// dataSources returns the types of the data sources that the plan read.
func (p proposal) dataSources() map[string]bool {
	types := map[string]bool{}
	if prior := p.plan.PriorState; prior != nil && prior.Values != nil && prior.Values.RootModule != nil {
		for modules := []*tfjson.StateModule{prior.Values.RootModule}; len(modules) > 0; modules = append(modules[1:], modules[0].ChildModules...) {
			for _, resource := range modules[0].Resources {
				if resource.Mode == tfjson.DataResourceMode {
					types[resource.Type] = true
				}
			}
		}
	}
	return types
}

// Plan implements unit.Unit. A plan that rests on mock outputs, or on outputs
// that are about to change, is shown as provisional and never returned.
func (u *Unit) Plan(ctx context.Context, request unit.Request) (unit.Plan, error) {
	if request.Restore != nil {
		return unit.Plan{}, u.refuseRollback(*request.Restore)
	}
	plan, err := u.plan(ctx, request.Pending)
	if errors.Is(err, unit.ErrDeferred) {
		u.folder.expect([]string{anything})
	}
	return plan, err
}

func (u *Unit) plan(ctx context.Context, pending []string) (plan unit.Plan, err error) {
	u.planned, u.settled, u.applied = "", false, false
	if plan.Target, err = u.Target(ctx); err != nil {
		return plan, err
	}
	basis, err := u.survey(ctx, len(pending) > 0)
	if err != nil {
		return plan, err
	}
	p, err := u.propose(ctx, "planning")
	basis.heed(p.log)
	switch {
	case errors.Is(err, errAbsent) && len(pending) > 0 && (basis.doubt != nil || p.log.has("remote state") || p.log.has("terraform_remote_state")):
		return plan, diag.New("dependency-not-deployed", "it reads a value that does not exist until %s is deployed", diag.List(pending, 3)).Because(unit.ErrDeferred)
	case errors.Is(err, errAbsent) && basis.undeployed:
		return plan, basis.doubt
	case err != nil && basis.doubt != nil && !errors.Is(err, unit.ErrDeferred):
		return plan, diag.From(err).With("this may be because " + basis.doubt.Summary)
	case err != nil:
		return plan, err
	case basis.doubt != nil:
		showProvisional(ctx, p)
		return plan, basis.doubt
	}
	if err := u.checkVariables(p.plan); err != nil {
		return plan, err
	}
	u.folder.expect(p.outputs)
	u.planned, u.settled = digest(p.file), p.empty() && !p.partial()

	if p.partial() {
		plan.Notes = append(plan.Notes, partialNote)
	}
	saved := payload{Dependencies: basis.digests}
	if read := p.dataSources(); read["terraform_remote_state"] || (len(read) > 0 && len(pending) > 0) {
		saved.Proposal = p.digest()
		if len(pending) > 0 {
			plan.Notes = append(plan.Notes, "its data sources were read before the changes to "+diag.List(pending, 3))
		}
	}
	if p.empty() {
		version, err := u.stateVersion(ctx)
		plan.Current = &unit.Applied{Version: version}
		return plan, err
	}
	if len(p.outputs) > 0 {
		plan.Notes = append(plan.Notes, "outputs that change: "+diag.List(p.outputs, 12))
	}
	plan.Changes, plan.Files, plan.Sensitive = p.changes, map[string][]byte{planFile: p.file}, true
	plan.Payload, err = json.Marshal(saved)
	return plan, err
}

const partialNote = "the plan leaves resources out, as -target does"

func showProvisional(ctx context.Context, p proposal) {
	report.Show(ctx, report.TypeInfo, "provisional plan, which is never applied: "+diag.Count(len(p.changes), "change"), listChanges(p.changes, len(p.changes)), nil)
}

// listChanges gives a line to each of the first limit changes, the most harmful first.
func listChanges(changes []unit.Change, limit int) []string {
	var lines []string
	for _, action := range unit.Actions() {
		for _, change := range changes {
			if change.Action == action {
				lines = append(lines, fmt.Sprintf("%s %s", action, change.Resource))
			}
		}
	}
	if len(lines) > limit {
		lines = append(lines[:limit], fmt.Sprintf("and %d more", len(lines)-limit))
	}
	return lines
}

// propose has the tool make a plan. What is in the plan decides whether there
// are changes: an exit status of 2 may as well come from a hook or a crash.
func (u *Unit) propose(ctx context.Context, title string) (p proposal, err error) {
	p.log = &transcript{}
	file, remove, err := scratchFile()
	if err != nil {
		return p, err
	}
	defer remove()
	p.log, err = u.retry(ctx, call{
		verb: "plan", args: []string{"plan", "-input=false", "-no-color", "-out=" + file}, title: title, quiet: true, locksState: true,
		env: u.hiddenArguments("plan", append([]string{lockTimeout}, u.settings.variableArguments()...)),
	})
	// The plan's text goes to the log last, when its secrets are known.
	known := u.withInherited(ctx, newSecrets(ctx))
	defer func() { u.log(known.mask(report.Clean(p.log.stdout.String()))) }()
	if err != nil {
		return p, err
	}
	if p.file, err = os.ReadFile(file); errors.Is(err, fs.ErrNotExist) {
		log, _ := u.logFile()
		return p, diag.New("program-failed", "%s plan reported success, but wrote no plan", u.tool()).With("full log: " + log).
			Then("see whether an errors block ignores its failure, or a wrapper drops its arguments")
	} else if err != nil {
		return p, err
	}
	if p.plan, err = u.show(ctx, file); err != nil {
		return p, err
	}
	known = u.withInherited(ctx, secretsOf(ctx, p.plan))
	p.outputs = changedOutputs(p.plan)
	p.changes, err = changesOf(p.plan, known)
	return p, err
}

func (u *Unit) show(ctx context.Context, file string) (*tfjson.Plan, error) {
	c := call{verb: "show", args: []string{"show", "-json", file}, title: "reading the plan", quiet: true}
	if u.toolchain.wantsVariablesAgain() && u.toolchain.product == "OpenTofu" {
		c.env = u.hiddenArguments("show", u.settings.variableArguments()) // they may choose a module's source, or the key of the plan
	}
	out, err := u.retry(ctx, c)
	if err != nil {
		return nil, err
	}
	object, plan := out.object("planned_values"), &tfjson.Plan{}
	var outcome struct {
		Errored bool `json:"errored"`
	}
	if plan.UseJSONNumber(true); errors.Join(plan.UnmarshalJSON(object), json.Unmarshal(object, &outcome)) != nil {
		return nil, u.unreadable(c)
	}
	if outcome.Errored {
		log, _ := u.logFile()
		return nil, diag.New("program-failed", "%s plan reported success, but the plan has errors", u.tool()).With("full log: " + log).
			Then("see whether an errors block or a wrapper hides its failure")
	}
	return plan, nil
}

// scratchFile is a place for a plan that only this user can read. The path is
// absolute, since Terragrunt runs the tool in a folder of its own.
func scratchFile() (file string, remove func(), err error) {
	dir, err := os.MkdirTemp("", "firstgo-plan-")
	if err == nil {
		file, err = filepath.Abs(filepath.Join(dir, planFile))
	}
	return file, func() { _ = os.RemoveAll(dir) }, err
}

// checkVariables refuses a plan in which an argument of the unit's own has overridden firstgo.yaml.
func (u *Unit) checkVariables(plan *tfjson.Plan) error {
	for _, name := range slices.Sorted(maps.Keys(u.settings.Variables)) {
		used := plan.Variables[name]
		if used == nil {
			continue
		}
		if text, isText := used.Value.(string); isText && text != string(u.settings.Variables[name]) && !strings.HasPrefix(string(u.settings.Variables[name]), `"`) {
			return diag.Input("terra-variable-overridden", "the variable %s was planned with another value than firstgo.yaml gives it", name).
				Then("remove it from the var files and -var options in extra_arguments or TF_CLI_ARGS")
		}
	}
	return nil
}

func (u *Unit) refuseRollback(to unit.Receipt) error {
	refusal := diag.Input("terra-no-rollback", "a Terraform state cannot be rolled back, only changed by applying older code")
	if to.Commit == "" {
		return refusal.Then("restore the files as they were on %s, then deploy", to.Time.UTC().Format("2006-01-02 15:04 MST"))
	}
	if to.Dirty {
		refusal = refusal.With("that deployment also had changes that were not committed")
	}
	return refusal.Then("go back to commit %s: revert what came after it and deploy, or check it out and deploy with --allow-older", to.Commit)
}
