// Package scale measures large runs on the fake clock. It is a package of its
// own so that the process's peak memory is the run's.
package scale

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ecs"

	"github.com/firstgo-dev/firstgo/internal/sandbox/ecrsim"
	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
	"github.com/firstgo-dev/firstgo/test/harness/scene"
)

var units = flag.Int("units", 16, "how many units to deploy")

const stack = `Parameters:
  Seconds: {Type: Number}
Resources:
  Queue:
    Type: AWS::SQS::Queue
    Metadata:
      Sandbox: {Seconds: !Ref Seconds}
`

const task = `{"family": "${var.name}", "cpu": "256", "memory": "512", "networkMode": "awsvpc", "requiresCompatibilities": ["FARGATE"],
"executionRoleArn": "arn:aws:iam::123456789012:role/execution", "containerDefinitions": [{"name": "app",
"image": "123456789012.dkr.ecr.us-east-1.amazonaws.com/app:live", "healthCheck": {"command": ["CMD", "true"]},
"environment": [{"name": "FIRSTGO_SIM_START_AFTER", "value": "${var.seconds}s"}]}]}`

const service = `{"desiredCount": 1, "launchType": "FARGATE", "networkConfiguration": {"awsvpcConfiguration": {"subnets": ["subnet-1"]}}}`

// fleet is a seeded project. Each unit takes AWS 20 to 60 s, and needs up to two of the layer before.
type fleet struct {
	config           strings.Builder
	stacks, services int
	work, chain      float64 // in seconds: of all units, and of the longest line of dependencies
}

func newFleet(count, layers int, serviceShare float64) *fleet {
	f, random, width := &fleet{}, rand.New(rand.NewPCG(1, 2)), count/layers
	f.config.WriteString("version: 1\nunits:\n")
	earliestEnd := make([]float64, count)
	for i := range count {
		var needs []string
		for range min(i/width, 1) * random.IntN(3) {
			needed := (i/width-1)*width + random.IntN(width)
			needs, earliestEnd[i] = append(needs, fmt.Sprint("u", needed)), max(earliestEnd[i], earliestEnd[needed])
		}
		seconds := 20 + random.IntN(41)
		earliestEnd[i] += float64(seconds)
		f.work, f.chain = f.work+float64(seconds), max(f.chain, earliestEnd[i])
		fmt.Fprintf(&f.config, "  u%d:\n    needs: [%s]\n", i, strings.Join(needs, ", "))
		if random.Float64() < serviceShare {
			f.services++
			fmt.Fprintf(&f.config, "    ecs: {cluster: prod, service: u%d, task_definition: task.json, service_definition: service.json, vars: {name: u%[1]d, seconds: %d}}\n", i, seconds)
		} else {
			f.stacks++
			fmt.Fprintf(&f.config, "    sam: {stack: u%d, parameters: {Seconds: %d}}\n", i, seconds)
		}
	}
	return f
}

// least is a time that no tool could beat. It takes nothing from the run: only
// the scripted delays, and the one limited call that each unit cannot do without.
func (f *fleet) least(parallel int) (seconds float64, reason string) {
	for name, bound := range map[string]float64{
		"dependencies":                    f.chain,
		"--parallel":                      f.work / float64(parallel),
		"the RegisterTaskDefinition rate": float64(f.services - 20), // 20 at once, then 1 a second
		"the DescribeStacks rate":         float64(f.stacks-10) / 5, // 10 at once, then 5 a second
	} {
		if bound > seconds {
			seconds, reason = bound, name
		}
	}
	return seconds, reason
}

func TestARunIsCloseToTheLeastPossible(t *testing.T) {
	for name, c := range map[string]struct {
		parallel     int
		serviceShare float64
	}{"narrow": {min(8, *units/8), 0.5}, "middle": {*units / 8, 0.5}, "wide": {*units, 0.5}, "stacks": {*units, 0}, "services": {*units, 1}} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(*units, 4, c.serviceShare)
			files := map[string]string{"firstgo.yaml": f.config.String(), "template.yaml": stack, "task.json": task, "service.json": service}
			scene.Play(t, sim.Options{}, files, func(s *scene.Scene) {
				_, err := ecs.NewFromConfig(s.Admin()).CreateCluster(s.T.Context(), &ecs.CreateClusterInput{ClusterName: new("prod")})
				s.With(func(scope sim.Scope) {
					if err == nil {
						_, err = ecrsim.Put(scope, "app", "live", "amd64")
					}
				})
				if err != nil {
					s.T.Fatal(err)
				}
				out := s.Run(0, "deploy --yes --require-verified --parallel", fmt.Sprint(c.parallel))
				least, reason := f.least(c.parallel)
				ratio := out.Took.Seconds() / least
				s.T.Logf("%d stacks, %d services, --parallel %d: %.0f s, %.2f times the %.0f s that %s allows",
					f.stacks, f.services, c.parallel, out.Took.Seconds(), ratio, least, reason)
				calls := map[string]int{}
				for _, call := range s.Calls() {
					calls[strings.TrimSpace(call.Action+" "+call.Refusal)]++
				}
				if ratio < 1 || ratio > 1.3 {
					s.T.Errorf("want a ratio from 1 to 1.3; the calls were %v", calls)
				}
			})
		})
	}

	status, _ := os.ReadFile("/proc/self/status") // Linux only
	if peak := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status); peak != nil && *units >= 500 {
		kB, _ := strconv.Atoi(string(peak[1]))
		if t.Logf("peak memory, with the sandbox's: %d MB", kB*1024/1e6); kB*1024 > 300e6 {
			t.Error("want under 300 MB")
		}
	}
}
