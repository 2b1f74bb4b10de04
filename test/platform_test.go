package test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ecs"

	"github.com/firstgo-dev/firstgo/test/harness"
	"github.com/firstgo-dev/firstgo/test/harness/imagetest"
)

// servedSandbox starts `firstgo sandbox serve`, and returns an environment in which that is AWS.
func servedSandbox(t *testing.T) []string {
	port := harness.FreePort(t)
	env := harness.Environ(t, fmt.Sprint("http://127.0.0.1:", port))
	harness.Serve(t, port, env, binary, "sandbox", "serve", "--memory", "--port", fmt.Sprint(port))
	return env
}

// unitStatuses returns "unit status" for each unit in the result of a run with --json.
func unitStatuses(t *testing.T, run outcome) (statuses []string) {
	t.Helper()
	lines := strings.Split(strings.TrimSpace(run.stdout), "\n")
	var result struct {
		Data struct {
			Units []struct{ Unit, Status string }
		}
	}
	if err := json.Unmarshal([]byte(lines[len(lines)-1]), &result); err != nil {
		t.Fatal(err)
	}
	for _, u := range result.Data.Units {
		statuses = append(statuses, u.Unit+" "+u.Status)
	}
	return statuses
}

// runningWorker asks ECS itself for the one running task, and for its definition as JSON.
func runningWorker(t *testing.T, env []string) (task, definition string) {
	t.Helper()
	at := slices.IndexFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "AWS_ENDPOINT_URL=") })
	client := ecs.New(ecs.Options{
		Region: "us-east-1", BaseEndpoint: new(strings.TrimPrefix(env[at], "AWS_ENDPOINT_URL=")),
		Credentials: credentials.NewStaticCredentialsProvider("testing", "testing", ""),
	})
	listed, err := client.ListTasks(t.Context(), &ecs.ListTasksInput{Cluster: new("platform-dev"), ServiceName: new("worker")})
	if err != nil || len(listed.TaskArns) != 1 {
		t.Fatalf("want one task, got %v (%v)", listed, err)
	}
	tasks, err := client.DescribeTasks(t.Context(), &ecs.DescribeTasksInput{Cluster: new("platform-dev"), Tasks: listed.TaskArns})
	if err != nil {
		t.Fatal(err)
	}
	revision, err := client.DescribeTaskDefinition(t.Context(), &ecs.DescribeTaskDefinitionInput{TaskDefinition: tasks.Tasks[0].TaskDefinitionArn})
	if err != nil {
		t.Fatal(err)
	}
	text, _ := json.Marshal(revision.TaskDefinition)
	return listed.TaskArns[0], string(text)
}

func TestPlatformDeploysThenOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	harness.Need(t, "tofu")
	env, dir := servedSandbox(t), filepath.Join(t.TempDir(), "platform")
	firstgo(t, 0, "", env, "init", "example", "--name", "platform", dir)
	edit := func(name, old, replacement string) {
		t.Helper()
		wantText(t, fileText(t, dir, name), old)
		harness.WriteFiles(t, dir, map[string]string{name: strings.Replace(fileText(t, dir, name), old, replacement, 1)})
		commitAll(t, dir)
	}
	deploy := func(flag string, want ...string) {
		t.Helper()
		if run := firstgo(t, 0, dir, env, "deploy", "--env=dev", "--yes", "--json", "--settle=0s", flag); !slices.Equal(unitStatuses(t, run), want) {
			t.Fatalf("want %q, got %q in %s", want, unitStatuses(t, run), run)
		}
	}
	// No outside registry can be reached, so the image comes from a folder.
	image := imagetest.NewLayout(imagetest.Random(imagetest.Spec{})).Write(t)
	kept := filepath.Join(dir, "worker", "image")
	runIn(t, "", nil, "cp", "-R", strings.TrimPrefix(image, "oci:"), kept)
	edit("firstgo.yaml", "from: busybox:1.37", "{from: 'oci:worker/image', repository: worker, create_repository: true}")

	deploy("--require-verified", "conventions verified", "backend verified", "worker verified")
	first, definition := runningWorker(t, env)
	wantText(t, definition, `"platform-dev-worker"`, `"/platform-dev/worker"`, "platform-dev-backend-Jobs", "worker@sha256:")
	const state = "conventions/terraform.tfstate.d/dev/terraform.tfstate"
	before := fileText(t, dir, state)

	edit("backend/template.yaml", "QueueUrl:\n    Value: !Ref Jobs", "QueueUrl:\n    Value: !Sub ${Jobs}-moved")
	deploy("--since=deployed", "backend verified", "worker verified")
	second, definition := runningWorker(t, env)
	if wantText(t, definition, "-moved"); second == first || fileText(t, dir, state) != before {
		t.Error("want a new task, and Terraform's state as it was")
	}
	deploy("--since=deployed")

	// What is imported from the live service deploys as no change.
	imported := t.TempDir()
	firstgo(t, 0, imported, env, "init", "ecs", "--cluster", "platform-dev", "--service", "worker")
	wantText(t, fileText(t, imported, "firstgo.yaml"), "region: us-east-1", `account: "123456789012"`, "task_definition: worker/task.json")
	firstgo(t, 0, imported, env, "plan", "--exit-code")
	config := fileText(t, imported, "firstgo.yaml")
	wantText(t, firstgo(t, 2, imported, env, "init", "ecs", "--cluster", "platform-dev", "--service", "worker").stderr, "file-exists")
	wantText(t, firstgo(t, 2, imported, env, "init", "ecs", "--cluster", "platform-dev", "--service", "absent").stderr, "ecs-service-missing")
	wantText(t, firstgo(t, 0, imported, env, "init", "ecs", "--cluster", "platform-dev", "--service", "worker", "again").stdout, "task_definition: again/task.json")
	if fileText(t, imported, "firstgo.yaml") != config {
		t.Error("firstgo.yaml was rewritten")
	}
}
