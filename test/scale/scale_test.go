// Package scale measures large runs on the fake clock. It is a package of its
// own so that the process's peak memory is the run's.
package scale

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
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

// job is one unit, in seconds: how long AWS takes over it, the longest line of
// work before it, and the longest from its start to the end of the run.
type job struct {
	service          bool
	needs            []int
	work, head, tail float64
}

// newFleet returns a seeded project of four layers. Each unit takes AWS 20 to
// 60 s, and needs up to two of the layer before.
func newFleet(count int, serviceShare float64) (jobs []job, config string) {
	random, width := rand.New(rand.NewPCG(1, 2)), count/4
	var text strings.Builder
	for i := range count {
		var j job
		var names []string
		for range min(i/width, 1) * random.IntN(3) {
			needed := (i/width-1)*width + random.IntN(width)
			j.needs, names = append(j.needs, needed), append(names, fmt.Sprint("u", needed))
			j.head = max(j.head, jobs[needed].head+jobs[needed].work)
		}
		j.work = float64(20 + random.IntN(41))
		fmt.Fprintf(&text, "  u%d:\n    needs: [%s]\n", i, strings.Join(names, ", "))
		if j.service = random.Float64() < serviceShare; j.service {
			fmt.Fprintf(&text, "    ecs: {cluster: prod, service: u%d, task_definition: task.json, service_definition: service.json, vars: {name: u%[1]d, seconds: %.0f}}\n", i, j.work)
		} else {
			fmt.Fprintf(&text, "    sam: {stack: u%d, parameters: {Seconds: %.0f}}\n", i, j.work)
		}
		jobs = append(jobs, j)
	}
	for i := range slices.Backward(jobs) {
		jobs[i].tail += jobs[i].work
		for _, needed := range jobs[i].needs {
			jobs[needed].tail = max(jobs[needed].tail, jobs[i].tail)
		}
	}
	return jobs, "version: 1\nunits:\n" + text.String()
}

// least is a time that no schedule could beat. It takes nothing from the run: only
// the scripted delays, and one limited call that each unit needs before it starts.
func least(jobs []job, parallel int) (seconds float64, reason string) {
	consider := func(bound float64, name string) {
		if bound > seconds {
			seconds, reason = bound, name
		}
	}
	work := 0.0
	for _, j := range jobs {
		work += j.work
		consider(j.head+j.tail, "dependencies")
	}
	consider(work/float64(parallel), "--parallel")

	// Of n units that cannot call before head, the last calls when the rate lets it, and has its tail still to go.
	byTail := slices.SortedFunc(slices.Values(jobs), func(a, b job) int { return cmp.Compare(b.tail, a.tail) })
	for _, limit := range []struct {
		call             string
		service          bool
		burst, perSecond float64
	}{{"RegisterTaskDefinition", true, 20, 1}, {"DescribeStacks", false, 10, 5}} {
		for _, first := range jobs {
			n := 0.0
			for _, last := range byTail {
				if last.service == limit.service && last.head >= first.head {
					n++
					consider(first.head+max(n-limit.burst, 0)/limit.perSecond+last.tail, "the rate of "+limit.call)
				}
			}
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
			jobs, config := newFleet(*units, c.serviceShare)
			files := map[string]string{"firstgo.yaml": config, "template.yaml": stack, "task.json": task, "service.json": service}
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
				bound, reason := least(jobs, c.parallel)
				ratio := out.Took.Seconds() / bound
				s.T.Logf("--parallel %d: %.0f s, %.2f times the %.0f s set by %s", c.parallel, out.Took.Seconds(), ratio, bound, reason)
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
