package service_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/firstgo-dev/firstgo/internal/cli"
	"github.com/firstgo-dev/firstgo/internal/sandbox"
	"github.com/firstgo-dev/firstgo/internal/sandbox/ecrsim"
	"github.com/firstgo-dev/firstgo/internal/sandbox/ecssim"
	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
	"github.com/firstgo-dev/firstgo/test/harness"
)

const repository = "123456789012.dkr.ecr.us-east-1.amazonaws.com/api"

// scene is a project folder and a sandbox with the cluster prod, on a fake clock. Commands run in process.
type scene struct {
	*testing.T
	box    *sandbox.Sandbox
	ecs    *ecs.Client
	pushes int
	// signals interrupts the command that is running.
	signals chan os.Signal
}

type object = map[string]any

func play(t *testing.T, test func(s *scene)) { playSeed(t, "", test) }

func playSeed(t *testing.T, seed string, test func(s *scene)) {
	t.Chdir(t.TempDir())
	t.Setenv("FIRSTGO_CACHE_DIR", t.TempDir())
	t.Setenv("GITHUB_ACTIONS", "")
	synctest.Test(t, func(t *testing.T) {
		box := sandbox.Start(t, sim.Options{Seed: seed})
		s := &scene{T: t, box: box, ecs: ecs.NewFromConfig(box.Admin()), signals: make(chan os.Signal, 1)}
		must(s.ecs.CreateCluster(t.Context(), &ecs.CreateClusterInput{ClusterName: new("prod")}))
		must(cloudwatchlogs.NewFromConfig(box.Admin()).CreateLogGroup(t.Context(), &cloudwatchlogs.CreateLogGroupInput{LogGroupName: new("/api")}))
		s.config("")
		s.task(nil, nil)
		s.service(nil)
		test(s)
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s *scene) write(name, content string) {
	harness.WriteFiles(s, ".", map[string]string{name: content})
}

func (s *scene) writeJSON(name string, base, changes object) {
	maps.Copy(base, changes)
	maps.DeleteFunc(base, func(_ string, value any) bool { return value == nil })
	s.write(name, string(must(json.MarshalIndent(base, "", "  "))))
}

// config writes firstgo.yaml, with more lines for the ecs: key.
func (s *scene) config(more string) {
	s.write("firstgo.yaml", "version: 1\nunits:\n  api:\n    ecs:\n      cluster: prod\n      service: api\n"+
		"      task_definition: task.json\n      service_definition: service.json\n      "+strings.ReplaceAll(more, "\n", "\n      ")+"\n")
}

func container(changes object) object {
	app := object{
		"name": "app", "image": repository + ":live", "portMappings": []object{{"containerPort": 80}},
		"logConfiguration": object{"logDriver": "awslogs", "options": object{"awslogs-group": "/api", "awslogs-region": "us-east-1", "awslogs-stream-prefix": "web"}},
	}
	maps.Copy(app, changes)
	return app
}

// task writes task.json, with changes to the task and to its container.
func (s *scene) task(changes, app object) {
	s.writeJSON("task.json", object{
		"family": "api", "cpu": "256", "memory": "512", "networkMode": "awsvpc", "requiresCompatibilities": []string{"FARGATE"},
		"executionRoleArn": "arn:aws:iam::123456789012:role/execution", "containerDefinitions": []object{container(app)},
	}, changes)
}

func network(subnets ...string) object {
	return object{"awsvpcConfiguration": object{"subnets": subnets}}
}

func (s *scene) service(changes object) {
	s.writeJSON("service.json", object{"desiredCount": 2, "launchType": "FARGATE", "networkConfiguration": network("subnet-1")}, changes)
}

// push moves the tag to a new image, whose behaviour is NAME=value without the FIRSTGO_SIM_, and returns its digest.
func (s *scene) push(behaviour ...string) (digest string) {
	s.pushes++
	env := []string{fmt.Sprint("BUILD=", s.pushes)}
	for _, pair := range behaviour {
		env = append(env, "FIRSTGO_SIM_"+pair)
	}
	s.box.With(func(scope sim.Scope) { digest = must(ecrsim.Put(scope, "api", "live", "amd64", env...)) })
	time.Sleep(sim.MaxLag)
	return digest
}

// serve deploys a good image, lets an hour pass, and returns its digest.
func (s *scene) serve() string {
	s.Helper()
	digest := s.push()
	s.deploy(0)
	time.Sleep(time.Hour)
	s.box.ForgetCalls()
	return digest
}

type output struct {
	*scene
	text harness.Buffer
	took time.Duration
}

// run runs firstgo, which must end with this status.
func (s *scene) run(status int, args ...string) *output {
	s.Helper()
	out, began := &output{scene: s}, time.Now()
	got := cli.Run(s.Context(), args, cli.Console{Stdin: strings.NewReader(""), Stdout: &out.text, Stderr: &out.text, Signals: s.signals, Dial: s.box.Dial})
	if out.took = time.Since(began); got != status {
		s.Fatalf("firstgo %s: exit status %d, want %d\n%s", strings.Join(args, " "), got, status, &out.text)
	}
	return out
}

func (s *scene) deploy(status int, args ...string) *output {
	s.Helper()
	return s.run(status, append([]string{"deploy", "--yes"}, args...)...)
}

func (o *output) says(phrases ...string) *output {
	o.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(o.text.String(), phrase) {
			o.Errorf("the output lacks %q:\n%s", phrase, &o.text)
		}
	}
	return o
}

func (o *output) never(phrase string) *output {
	o.Helper()
	if strings.Contains(o.text.String(), phrase) {
		o.Errorf("the output has %q:\n%s", phrase, &o.text)
	}
	return o
}

func (o *output) within(limit time.Duration) *output {
	o.Helper()
	if o.took > limit {
		o.Errorf("it took %s, want at most %s:\n%s", o.took, limit, &o.text)
	}
	return o
}

func (s *scene) truthOf(name string) (truth ecssim.Truth) {
	s.box.With(func(scope sim.Scope) { truth = ecssim.Inspect(scope, "prod", name) })
	return truth
}

func (s *scene) truth() ecssim.Truth { return s.truthOf("api") }

// runs checks that exactly count tasks are up, all of one image.
func (s *scene) runs(count int, digest string) {
	s.Helper()
	if truth := s.truth(); len(truth.Running) != count || !slices.Equal(truth.Digests("app"), []string{digest}) {
		s.Errorf("got %+v, want %d tasks of %s", truth, count, digest)
	}
}

func (s *scene) deployments(want int) {
	s.Helper()
	if got := s.truth().Deployments; got != want {
		s.Errorf("%d deployments were started, want %d", got, want)
	}
}

// wrote checks the writes since the last check, as in "RegisterTaskDefinition UpdateService".
func (s *scene) wrote(want string) {
	s.Helper()
	var got []string
	for _, call := range s.box.Calls() {
		if _, action, _ := strings.Cut(call.Action, ":"); call.Wrote {
			got = append(got, action)
		}
	}
	if s.box.ForgetCalls(); strings.Join(got, " ") != want {
		s.Errorf("wrote %q, want %q", got, want)
	}
}

func (s *scene) live() types.Service {
	return must(s.ecs.DescribeServices(s.Context(), &ecs.DescribeServicesInput{
		Cluster: new("prod"), Services: []string{"api"}, Include: []types.ServiceField{types.ServiceFieldTags},
	})).Services[0]
}

// update changes the service as someone else would.
func (s *scene) update(input ecs.UpdateServiceInput) {
	input.Cluster, input.Service = new("prod"), new("api")
	must(s.ecs.UpdateService(s.Context(), &input))
}

// after calls f once, a while after the first call of action that takes effect.
func (s *scene) after(action string, delay time.Duration, f func()) {
	var once sync.Once
	s.box.Watch(func(call sim.Call) {
		if call.Action == action && call.Wrote {
			once.Do(func() { time.AfterFunc(delay, f) })
		}
	})
}

func (s *scene) interrupt() { s.signals <- os.Interrupt }

// elsewhere moves to a fresh checkout that has only these files, and no receipts.
func (s *scene) elsewhere(names ...string) {
	dir := s.TempDir()
	for _, name := range names {
		if err := os.WriteFile(filepath.Join(dir, name), must(os.ReadFile(name)), 0o600); err != nil {
			s.Fatal(err)
		}
	}
	s.Chdir(dir)
}

// rewrite edits ECS's replies, by pairs of old and new text, into what AWS may say and the sandbox does not.
func (s *scene) rewrite(pairs ...string) {
	s.intercept(func(_, _, reply string) string { return strings.NewReplacer(pairs...).Replace(reply) })
}

// intercept passes each of ECS's replies through edit. One that then names an exception is a refusal.
func (s *scene) intercept(edit func(operation, request, reply string) string) {
	s.box.Mount("ecs.us-east-1.amazonaws.com", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, recorder := must(io.ReadAll(r.Body)), httptest.NewRecorder()
		r.Host, r.Body = r.Host+":443", io.NopCloser(bytes.NewReader(request))
		s.box.ServeHTTP(recorder, r)
		_, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
		reply := edit(operation, string(request), recorder.Body.String())
		if recorder.Code == http.StatusOK && strings.Contains(reply, `"__type"`) {
			recorder.Code = http.StatusBadRequest
		}
		w.WriteHeader(recorder.Code)
		_, _ = io.WriteString(w, reply)
	}))
}

// register makes a revision that goes by tag, as another tool would.
func (s *scene) register(family string, mode types.NetworkMode) {
	must(s.ecs.RegisterTaskDefinition(s.Context(), &ecs.RegisterTaskDefinitionInput{
		Family: &family, NetworkMode: mode, Cpu: new("256"), Memory: new("512"), ExecutionRoleArn: new("execution"),
		ContainerDefinitions: []types.ContainerDefinition{{Name: new("app"), Image: new(repository + ":live"), PortMappings: []types.PortMapping{{ContainerPort: new(int32(80))}}}},
	}))
}
