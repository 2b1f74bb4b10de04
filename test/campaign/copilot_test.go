package campaign

import (
	"fmt"
	"strings"

	"github.com/firstgo-dev/firstgo/internal/sandbox/cfnsim"
	"github.com/firstgo-dev/firstgo/internal/sandbox/ecssim"
	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
	"github.com/firstgo-dev/firstgo/test/harness/copilottest"
	"github.com/firstgo-dev/firstgo/test/harness/scene"
)

// copilot is a service that Copilot has deployed, in an environment of the same name. Its tag never changes.
type copilot struct {
	name                 string
	balanced, autoscaled bool
	images               images
	history              stackHistory
}

// scaledTo is where autoscaling has taken a service, and where every deploy must leave it.
const scaledTo = 2

func drawCopilot(d dice, letter string) workload {
	name := "copilot-" + letter
	return &copilot{name: name, balanced: d.chance(30), autoscaled: d.chance(30), images: newImages(fromTag, copilottest.App+"/"+name), history: stackHistory{}}
}

func (c *copilot) unit() string    { return c.name }
func (c *copilot) cluster() string { return copilottest.App + "-" + c.name }
func (c *copilot) stack() string   { return c.cluster() + "-" + c.name }

func (c *copilot) flaws() []flaw {
	if c.balanced {
		return []flaw{crashes, unhealthy}
	}
	return []flaw{crashes}
}

func (c *copilot) manifest(r release) string {
	kind, count := "Backend Service", fmt.Sprint(r.setting)
	if c.balanced {
		kind = "Load Balanced Web Service\nhttp: {path: /}"
	}
	if c.autoscaled {
		count = "{range: 1-10, cpu_percentage: 70}"
	}
	return fmt.Sprintf("name: %s\ntype: %s\nimage: {location: %q, port: 80}\ncount: %s\n", c.name, kind, c.images.tag(), count)
}

func (c *copilot) prepare(s *scene.Scene) {
	s.Write("copilot/.workspace", copilottest.Summary)
	environment := copilottest.Install(s.T, s.Sandbox, copilottest.Environment{Name: c.name})
	c.images.make(s, "", release{})
	environment.Deploy(copilottest.Workload{Manifest: c.manifest(release{setting: 1})})
	if c.autoscaled {
		environment.Scale(c.name, scaledTo)
	}
}

// A workload's setting is its count, and its secret is a variable that comes from the shell.
func (c *copilot) write(s *scene.Scene, r release) string {
	c.images.make(s, "", r, misbehaviour[r.flaw]...)
	variable := "PASSWORD_" + strings.ToUpper(strings.TrimPrefix(c.name, "copilot-"))
	s.T.Setenv(variable, r.password())
	s.Write("copilot/"+c.name+"/manifest.yml", c.manifest(r)+"variables:\n  PASSWORD: ${"+variable+"}\n")
	return fmt.Sprintf("  %s:\n    copilot: {environment: %[1]s}\n", c.name)
}

func (c *copilot) service(scope sim.Scope) ecssim.Truth {
	return ecssim.Inspect(scope, c.cluster(), ecssim.Services(scope, c.cluster())[0])
}

func (c *copilot) mismatch(scope sim.Scope, r release) string {
	if wrong := unsteady(scope, c.stack()); wrong != "" {
		return wrong
	}
	if !strings.Contains(string(must(scope.ReadBlob(cfnsim.Find(scope, c.stack()).Original))), r.password()) {
		return "the stack has another password"
	}
	truth, count := c.service(scope), r.setting
	if c.autoscaled {
		count = scaledTo
	}
	return tasksMismatch(truth, c.name, count, c.images.digests[r.code])
}

func (c *copilot) effects(scope sim.Scope) map[string]int {
	return map[string]int{
		"stack operations": c.history.operations(scope, c.stack()),
		"deployments":      c.service(scope).Deployments,
		"services":         len(ecssim.Services(scope, c.cluster())),
	}
}
