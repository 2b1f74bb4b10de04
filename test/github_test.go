package test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/firstgo-dev/firstgo/internal/document"
	"github.com/firstgo-dev/firstgo/test/harness"
)

// runIn runs a program that must succeed, and returns all that it wrote.
func runIn(t testing.TB, dir string, env []string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), args[0], args[1:]...)
	command.Dir, command.Env = dir, env
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
}

// commitAll commits everything in dir, making it a repository if need be.
func commitAll(t testing.TB, dir string) {
	t.Helper()
	git := []string{harness.Need(t, "git"), "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"}
	for _, args := range [][]string{{"init", "-q", "-b", "main"}, {"add", "-A"}, {"commit", "-q", "-m", "change"}} {
		runIn(t, dir, nil, slices.Concat(git, args)...)
	}
}

func fileText(t testing.TB, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func wantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// lintAction checks a composite action's steps, which actionlint reads only in a workflow.
func lintAction(t *testing.T, path string) {
	t.Helper()
	action, err := document.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	inputs := map[string]any{}
	for _, name := range document.Keys(document.Get(action, "inputs")) {
		inputs[name] = map[string]string{"type": "string"}
	}
	workflow, _ := json.MarshalIndent(map[string]any{
		"on":   map[string]any{"workflow_call": map[string]any{"inputs": inputs}},
		"jobs": map[string]any{"job": map[string]any{"runs-on": "ubuntu-latest", "steps": json.RawMessage(document.JSON(document.Get(action, "runs", "steps")))}},
	}, "", " ")
	runIn(t, harness.WriteFiles(t, t.TempDir(), map[string]string{"action.yml": string(workflow)}), nil, harness.Need(t, "actionlint"), "action.yml")
}

func TestOwnWorkflowsPassActionlint(t *testing.T) {
	t.Parallel()
	runIn(t, checkout, nil, harness.Need(t, "actionlint"), ".github/workflows/ci.yml", ".github/workflows/release.yml")
	lintAction(t, filepath.Join(checkout, "action.yml"))
}

func TestGeneratedWorkflowsPassActionlint(t *testing.T) {
	t.Parallel()
	actionlint, env := harness.Need(t, "actionlint"), harness.Environ(t, harness.ClosedEndpoint)
	const odd = `it's "$(odd)": #1 @DIR@`
	dir := harness.WriteFiles(t, t.TempDir(), map[string]string{
		"live/terragrunt.hcl": "", "live/main.tf": "", ".tool-versions": "terragrunt 1.0.6\n",
		odd + "/main.tf": "", odd + "/.terraform.lock.hcl": `provider "registry.terraform.io/hashicorp/null" {}`, odd + "/.terraform-version": "1.9.8\n",
	})
	commitAll(t, dir)
	wantText(t, firstgo(t, 0, dir, env, "init", "github").String(), "AWS_REGION, AWS_PLAN_ROLE, AWS_DEPLOY_ROLE", "latest opentofu;", "without state:")
	firstgo(t, 0, dir, env, "init", "github", "-C", odd, "--env", odd, "--branch", "release/v1", "--waves", "1", "--region", "eu-west-1",
		"--plan-role", "arn:aws:iam::123456789012:role/plan", "--deploy-role", "arn:aws:iam::123456789012:role/deploy")
	runIn(t, dir, nil, actionlint)
	lintAction(t, filepath.Join(dir, ".github/actions/firstgo-setup/action.yml"))
	wantText(t, fileText(t, dir, ".github/actions/firstgo-setup/action.yml"), `VERSION: "1.0.6"`, `terraform_version: "1.9.8"`, "configure-aws-credentials")

	workflow, err := document.Load(filepath.Join(dir, ".github/workflows/firstgo-it-s-odd-1-DIR-it-s-odd-1-DIR.yml"))
	if err != nil || document.TextAt(workflow, "env", "ENVIRONMENT") != odd || document.TextAt(workflow, "defaults", "run", "working-directory") != odd {
		t.Errorf("the names did not stay text (%v)", err)
	}
	wantText(t, firstgo(t, 2, dir, env, "init", "github").stderr, "file-exists")
	for _, flag := range []string{"--env=${{ github.token }}", "--env=a\nb", "--branch=*", "--waves=0", "--deploy-role=deploy"} {
		wantText(t, firstgo(t, 2, dir, env, "init", "github", "--env=new", flag).stderr, "[usage]")
	}
}

const queueTemplate = `Parameters:
  Note: {Type: String, Default: none}
  Password: {Type: String, Default: none, NoEcho: true}
Resources:
  Queue:
    Type: AWS::SQS::Queue
Outputs:
  Url: {Value: !Ref Queue}
`

// TestGeneratedWorkflowDeploysInWaves runs the workflow's own shell lines, in the order that GitHub would.
func TestGeneratedWorkflowDeploysInWaves(t *testing.T) {
	t.Parallel()
	harness.Need(t, "jq")
	env, temp := servedSandbox(t), t.TempDir()
	const odd = "-$(touch owned) ##[error]x"
	dir := harness.WriteFiles(t, t.TempDir(), map[string]string{
		"firstgo.yaml": `version: 1
units:
  base: {sam: {template: base}}
  top: {sam: {template: top, parameters: {Note: "${base.Url}"}}}`,
		"base/template.yaml": queueTemplate, "top/template.yaml": queueTemplate, odd + "/template.yaml": queueTemplate,
	})
	commitAll(t, dir)
	firstgo(t, 0, dir, env, "init", "github")
	commitAll(t, dir)
	workflow, err := document.Load(filepath.Join(dir, ".github/workflows/firstgo.yml"))
	if err != nil {
		t.Fatal(err)
	}
	step := func(job string, more ...string) string {
		script := document.TextAt(document.Items(document.Get(workflow, "jobs", job, "steps"))[2], "run")
		return runIn(t, dir, slices.Concat(env, more, []string{"GITHUB_ACTIONS=true", "RUNNER_TEMP=" + temp}), "bash", "-eo", "pipefail", "-c", script)
	}
	merge := func() (waves [][]string) {
		outputs := filepath.Join(t.TempDir(), "outputs")
		step("affected", "GITHUB_OUTPUT="+outputs)
		for line := range strings.Lines(fileText(t, outputs)) {
			job, value, _ := strings.Cut(strings.TrimSpace(line), "=")
			var matrix struct {
				Include []struct{ Units json.RawMessage }
			}
			if !strings.HasPrefix(job, "wave") || json.Unmarshal([]byte(value), &matrix) != nil {
				continue
			}
			var jobs []string
			for _, entry := range matrix.Include {
				log := step(job, "UNITS="+string(entry.Units))
				if wantText(t, log, "::group::", "verified"); strings.Contains(log, "##[") {
					t.Errorf("a name became a command in:\n%s", log)
				}
				jobs = append(jobs, string(entry.Units))
			}
			waves = append(waves, jobs)
		}
		return waves
	}
	if got := merge(); !slices.EqualFunc(got, [][]string{{`["` + odd + `"]`, `["base"]`}, {`["top"]`}}, slices.Equal) {
		t.Errorf("the first merge ran %q", got)
	}
	if got := merge(); got != nil {
		t.Errorf("a merge of nothing ran %q", got)
	}

	runIn(t, dir, nil, "git", "update-ref", "refs/remotes/origin/main", "HEAD")
	harness.WriteFiles(t, dir, map[string]string{"base/template.yaml": strings.Replace(queueTemplate, "Outputs:", "  Extra: {Type: AWS::SQS::Queue}\nOutputs:", 1)})
	commitAll(t, dir)
	step("plan", "GITHUB_BASE_REF=main")
	wantText(t, fileText(t, temp, "plan.md"), "1 planned, 1 unchanged", "+ add Extra", "u0[\"base\"]\n  u1[\"top\"]\n  u0 --> u1")
}

func TestFailuresReachGitHubWithoutSecrets(t *testing.T) {
	t.Parallel()
	const secret = "hunter2|`swordfish`"
	dir := harness.WriteFiles(t, t.TempDir(), map[string]string{
		"app/firstgo.yaml":  "version: 1\nunits:\n  queue: {sam: {parameters: {Password: '${PASSWORD}'}}}\n",
		"app/template.yaml": strings.Replace(queueTemplate, "Outputs:", "    Metadata: {Sandbox: {Fail: !Sub 'refused ${Password}'}}\nOutputs:", 1),
	})
	page := filepath.Join(t.TempDir(), "summary")
	env := append(harness.Environ(t, harness.ClosedEndpoint), "GITHUB_ACTIONS=true", "GITHUB_WORKSPACE="+dir, "GITHUB_STEP_SUMMARY="+page, "PASSWORD="+secret)
	got := firstgo(t, 1, dir, env, "deploy", "-C", "app", "--sandbox")
	wantText(t, got.stderr, "\n::error ")
	wantText(t, fileText(t, page), "firstgo (sandbox): 1 failed", "refused ****")
	if all := got.String() + fileText(t, page); strings.Contains(all, "swordfish") {
		t.Errorf("the secret is in:\n%s", all)
	}

	harness.WriteFiles(t, dir, map[string]string{"app/firstgo.yaml": "version: 1\nunit: {}\n"})
	wantText(t, firstgo(t, 2, dir, env, "plan", "-C", "app", "--markdown", "plan.md").stderr, "::error file=app/firstgo.yaml,line=2,title=unknown-key::")
	wantText(t, fileText(t, dir, "app/plan.md"), "the run failed", "unknown key unit")
	wantText(t, fileText(t, page), "1 failed", "the run failed")
}
