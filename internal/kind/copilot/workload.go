package copilot

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/firstgo-dev/firstgo/internal/artifact/image"
	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/kind/copilot/manifest"
	"github.com/firstgo-dev/firstgo/internal/logs"
	"github.com/firstgo-dev/firstgo/internal/report"
	"github.com/firstgo-dev/firstgo/internal/unit"
)

// workload is one service or job in one environment. It implements unit.Unit.
type workload struct {
	Settings
	options   Options
	workspace Workspace
	// located is kept by locate.
	located *place
}

func (w Workspace) open(o Options, s Settings) (u *workload, err error) {
	if s.Environment = cmp.Or(s.Environment, w.Tree.Env); s.Environment == "" {
		return nil, diag.Input("no-environment", "a Copilot workload is deployed to an environment, and none is chosen").Then("choose one with --env")
	}
	if s.App, err = w.App(s.App); err != nil {
		return nil, err
	}
	for key := range s.ResourceTags {
		if key == "copilot-application" || key == "copilot-environment" || key == "copilot-service" {
			return nil, diag.Input("usage", "the tag %s is Copilot's own, and cannot be set", key)
		}
	}
	s.ImageOnly = s.ImageOnly || o.ImageOnly
	u = &workload{Settings: s, options: o, workspace: w}
	if s.Tag != "" && !u.pending() {
		err = image.CheckTag(s.Tag)
	}
	return u, err
}

// pending reports whether a setting still waits for another unit's output.
func (u *workload) pending() bool { return strings.Contains(fmt.Sprint(u.Settings), "${") }

// shortestSecret keeps words such as "prod" from being masked wherever they appear.
const shortestSecret = 8

// namesPlace reports whether a value is a region or an account. Masking one would hide where a plan is to be applied.
func namesPlace(value string) bool {
	return regexp.MustCompile(`^(\d{12}|[a-z]{2,4}(-[a-z]+)?-(central|(north|south)?(east|west)?)-\d)$`).MatchString(value)
}

func (u *workload) manifest(ctx context.Context) (*manifest.Manifest, error) {
	m, err := u.workspace.manifest(u.Name, u.Environment, manifest.Shell(u.App, u.Environment, func(name string) (string, bool) {
		if value, given := u.Vars[name]; given {
			return value, true
		}
		return os.LookupEnv(name)
	}))
	if err != nil {
		return nil, err
	}
	for _, value := range m.Substituted() {
		if len(value) >= shortestSecret && value != u.App && value != u.Environment && !namesPlace(value) {
			report.Secrets(ctx).Add(value)
		}
	}
	return m, cmp.Or(m.Supported(), m.CheckImages())
}

// Target implements unit.Unit.
func (u *workload) Target(ctx context.Context) (unit.Target, error) {
	p, err := u.locate(ctx)
	if err != nil {
		return unit.Target{}, err
	}
	return unit.Target{Account: p.Account, Region: p.Region, Resource: "stack/" + p.stack}, nil
}

// Outputs implements unit.Unit.
func (u *workload) Outputs(ctx context.Context) (unit.Outputs, error) {
	p, err := u.locate(ctx)
	if err != nil {
		return nil, err
	}
	live, err := p.cfn.Describe(ctx, p.stack)
	if live == nil {
		return unit.Outputs{}, err
	}
	return live.Outputs, nil
}

// Logs implements unit.Logger.
func (u *workload) Logs(ctx context.Context, query unit.LogQuery, each func(unit.LogLine)) error {
	p, err := u.locate(ctx)
	if err != nil {
		return err
	}
	stack, err := p.cfn.Describe(ctx, p.stack)
	if err != nil {
		return err
	} else if !stack.Deployed() {
		return u.neverDeployed()
	}
	parts, err := p.partsOf(ctx, stack.ID)
	if err != nil {
		return err
	}
	definition, err := p.taskDefinition(ctx, parts.taskDefinition)
	if err != nil {
		return err
	}
	var groups []logs.Group
	for _, container := range definition.ContainerDefinitions {
		if group, found := logs.OfContainer(container); found {
			groups = append(groups, group)
		}
	}
	if len(groups) == 0 {
		return diag.Input("ecs-no-logs", "no container of %s logs to CloudWatch", u.Name)
	}
	return logs.Read(ctx, p.manager, groups, query, each)
}
