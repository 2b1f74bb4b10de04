package formats

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs"

	"github.com/firstgo-dev/firstgo/internal/sandbox"
	"github.com/firstgo-dev/firstgo/internal/sandbox/ecrsim"
	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
	"github.com/firstgo-dev/firstgo/internal/state"
	"github.com/firstgo-dev/firstgo/test/harness"
	"github.com/firstgo-dev/firstgo/test/harness/scene"
)

var write = flag.Bool("write", false, "write this build's fixtures, where its format has none")

// projects holds each kind's files. TAKE becomes take-1, take-2 and take-3.
var projects = map[string]map[string]string{
	"stack": {
		"firstgo.yaml": "version: 1\nunits:\n  app:\n    sam: {stack: app, capabilities: [CAPABILITY_IAM]}\n",
		"api/app.py":   "NAME = \"TAKE\"\n",
		"template.yaml": `Transform: AWS::Serverless-2016-10-31
Resources:
  Api:
    Type: AWS::Serverless::Function
    Properties: {CodeUri: api, Runtime: python3.13, Handler: app.handler}
Outputs:
  Function: {Value: !Ref Api}
`,
	},
	"service": {
		"firstgo.yaml": "version: 1\nunits:\n  app:\n    ecs: {cluster: prod, service: app, task_definition: task.json, service_definition: service.json}\n",
		"service.json": `{"desiredCount": 1, "launchType": "FARGATE", "networkConfiguration": {"awsvpcConfiguration": {"subnets": ["subnet-1"]}}}` + "\n",
		"task.json": `{"family": "app", "cpu": "256", "memory": "512", "networkMode": "awsvpc", "requiresCompatibilities": ["FARGATE"],
"executionRoleArn": "arn:aws:iam::123456789012:role/execution",
"containerDefinitions": [{"name": "app", "image": "123456789012.dkr.ecr.us-east-1.amazonaws.com/app:TAKE"}]}
`,
	},
	"terra": {
		"firstgo.yaml": "version: 1\nunits:\n  app:\n    terraform: {dir: ., tool: tofu}\n",
		"main.tf":      "resource \"terraform_data\" \"this\" {\n  input = \"TAKE\"\n}\n\noutput \"take\" {\n  value = terraform_data.this.output\n}\n",
	},
}

// realTime is a scene in the current folder, on the real clock that a subprocess needs.
func realTime(t *testing.T) *scene.Scene {
	for _, entry := range append(harness.OfflineAWS(harness.ClosedEndpoint), "FIRSTGO_CACHE_DIR="+t.TempDir(), "GITHUB_ACTIONS=") {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	return &scene.Scene{Sandbox: sandbox.Start(t, sim.Options{}), T: t, Dir: must(os.Getwd())}
}

func TestThisFormatHasFixtures(t *testing.T) {
	for kind, files := range projects {
		t.Run(kind, func(t *testing.T) {
			into := must(filepath.Abs(fmt.Sprintf("testdata/v%d/%s", state.Format, kind)))
			if _, err := os.Stat(into); err == nil {
				return
			} else if !*write {
				t.Fatal("there are none; run this test with -write")
			}
			if kind == "terra" {
				t.Chdir(t.TempDir())
				writeFixture(realTime(t), files, into)
				return
			}
			aws := t.TempDir()
			scene.Play(t, sim.Options{Dir: aws}, nil, func(s *scene.Scene) {
				if kind == "service" {
					must(ecs.NewFromConfig(s.Admin()).CreateCluster(s.T.Context(), &ecs.CreateClusterInput{ClusterName: new("prod")}))
					for _, take := range []string{"take-1", "take-2", "take-3"} {
						s.With(func(scope sim.Scope) { must(ecrsim.Put(scope, "app", take, "amd64", "TAKE="+take)) })
					}
					time.Sleep(time.Minute)
				}
				writeFixture(s, files, into)
			})
			check(t, os.Remove(filepath.Join(aws, "lock")))
			check(t, os.CopyFS(filepath.Join(into, "aws"), os.DirFS(aws)))
		})
	}
}

func writeFixture(s *scene.Scene, files map[string]string, into string) {
	for i, command := range []string{"deploy --yes", "deploy --yes", "plan --out saved.plan"} {
		for name, text := range files {
			s.Write(name, strings.ReplaceAll(text, "TAKE", fmt.Sprint("take-", i+1)))
		}
		s.Run(0, command)
	}
	for _, folder := range []string{"receipts", "units"} {
		check(s.T, os.CopyFS(filepath.Join(into, "state", folder), os.DirFS(filepath.Join(".firstgo", folder))))
	}
	for _, scratch := range []string{".firstgo", ".terraform", "terraform.tfstate.backup"} {
		check(s.T, os.RemoveAll(scratch))
	}
	check(s.T, os.CopyFS(filepath.Join(into, "project"), os.DirFS(".")))
}
