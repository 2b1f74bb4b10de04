package test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/firstgo-dev/firstgo/internal/artifact/bucket"
	"github.com/firstgo-dev/firstgo/internal/sandbox"
	"github.com/firstgo-dev/firstgo/internal/sandbox/cfnsim"
	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
	"github.com/firstgo-dev/firstgo/test/harness"
)

// TestExamplesOnARealAccount costs money, so it runs only in the account that FIRSTGO_LIVE_ACCOUNT names.
func TestExamplesOnARealAccount(t *testing.T) {
	account := os.Getenv("FIRSTGO_LIVE_ACCOUNT")
	if account == "" {
		t.Skip("FIRSTGO_LIVE_ACCOUNT is not set")
	}
	const longest = time.Hour
	if deadline, limited := t.Deadline(); limited && time.Until(deadline) < longest+longestRemoval {
		t.Fatal("give go test -timeout 0: its own limit would end the test before the clean-up")
	}
	// A signal ends the deploys, and no number of them ends the clean-up.
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, longest)
	defer cancel()
	settings, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		t.Fatal(err)
	}
	// SAM's variables could name another template.
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "SAM_") })
	env = append(env, "AWS_REGION="+settings.Region, "FIRSTGO_CACHE_DIR="+t.TempDir())
	if err := tryExamples(ctx, t, account, settings, env); err != nil {
		t.Error(err)
	}
}

// The same steps and the same clean-up, so that they are known to work before anyone pays for them.
func TestExamplesLeaveNothingInTheSandbox(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		account string
		// interruptAt is the change set whose execution interrupts the test.
		interruptAt int32
		want        string
	}{
		"to the end":       {account: sim.DefaultAccount},
		"during an update": {account: sim.DefaultAccount, interruptAt: 2, want: "firstgo deploy"},
		"another account":  {account: "999999999999", want: "not for account"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			box := sandbox.Start(t, sim.Options{})
			server := httptest.NewServer(box)
			defer server.Close()
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			var executed atomic.Int32
			box.Watch(func(call sim.Call) {
				if call.Action == "cloudformation:ExecuteChangeSet" && executed.Add(1) == c.interruptAt {
					interrupt()
				}
			})
			settings := box.Config()
			settings.BaseEndpoint, settings.Retryer = &server.URL, nil
			err := tryExamples(ctx, t, c.account, settings, harness.Environ(t, server.URL))
			if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("got %v, want an error with %q", err, c.want)
			}
			if left := leftIn(t, box); len(left) > 0 {
				t.Errorf("these are left: %q", left)
			}
		})
	}
}

func leftIn(t *testing.T, box *sandbox.Sandbox) (left []string) {
	box.With(func(scope sim.Scope) {
		for _, stack := range cfnsim.Stacks(scope) {
			if stack.Status != "DELETE_COMPLETE" {
				left = append(left, "the stack "+stack.Name)
			}
		}
	})
	if writes := box.Writes(); writes["s3:CreateBucket"] != writes["s3:DeleteBucket"] {
		left = append(left, "a bucket")
	}
	definitions, err := ecs.NewFromConfig(box.Admin()).ListTaskDefinitions(t.Context(), &ecs.ListTaskDefinitionsInput{})
	if err != nil {
		t.Fatal(err)
	}
	repositories, err := ecr.NewFromConfig(box.Admin()).DescribeRepositories(t.Context(), &ecr.DescribeRepositoriesInput{})
	if err != nil {
		t.Fatal(err)
	}
	for _, repository := range repositories.Repositories {
		left = append(left, aws.ToString(repository.RepositoryArn))
	}
	return append(left, definitions.TaskDefinitionArns...)
}

// tryExamples deploys, redeploys and rolls back hello and shop under names of its own. However that ends, it removes all that it made.
func tryExamples(ctx context.Context, t *testing.T, account string, settings aws.Config, env []string) error {
	caller, err := sts.NewFromConfig(settings).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return err
	} else if aws.ToString(caller.Account) != account {
		return fmt.Errorf("the credentials are not for account %s", account)
	}
	name := "firstgo-test-" + strings.ToLower(rand.Text()[:10])
	hello, shop := copyExample(t, "hello", filepath.Join(t.TempDir(), "hello")), copyExample(t, "shop", filepath.Join(t.TempDir(), "shop"))
	replaceIn(t, hello, "samconfig.toml", `"hello"`, `"`+name+`"`)
	// With a bucket of their own, neither makes or fills the one that SAM shares between projects.
	replaceIn(t, hello, "samconfig.toml", "resolve_s3 = true", `s3_bucket = "`+name+`"`)
	replaceIn(t, shop, "firstgo.yaml", "      capabilities:", "      s3_bucket: shop\n      capabilities:")
	for _, file := range []string{"firstgo.yaml", "infra/template.yaml", "api/task.json"} {
		replaceIn(t, shop, file, "shop", name)
	}

	t.Logf("everything made is named %s…", name)
	defer func() {
		t.Log("removing it all, which takes some minutes on AWS")
		if err := removeAll(context.WithoutCancel(ctx), settings, name); err != nil {
			t.Errorf("remove what is named %s… by hand: %v", name, err)
		}
	}()
	create := &s3.CreateBucketInput{Bucket: &name}
	if settings.Region != "us-east-1" {
		create.CreateBucketConfiguration = &s3types.CreateBucketConfiguration{LocationConstraint: s3types.BucketLocationConstraint(settings.Region)}
	}
	if _, err := bucket.NewClient(settings).CreateBucket(ctx, create); err != nil {
		return err
	}
	for _, example := range []struct{ dir, unit, file, old, replacement string }{
		{hello, "hello", "greet/app.py", "world", "everyone"},
		{shop, "api", "api/task.json", "EUR", "CHF"},
	} {
		for _, step := range []struct {
			edit       bool
			line, want string
		}{
			{line: "deploy --yes --require-verified", want: "verified"},
			{line: "deploy --yes --require-verified", want: "unchanged"},
			{line: "deploy --yes --require-verified", want: "verified", edit: true},
			{line: "rollback --yes --require-verified " + example.unit, want: "verified"},
			{line: "status --exit-code"},
		} {
			if step.edit {
				replaceIn(t, example.dir, example.file, example.old, example.replacement)
			}
			var stdout strings.Builder
			command := exec.CommandContext(ctx, binary, strings.Fields(step.line)...)
			command.Dir, command.Env, command.Stdout, command.Stderr = example.dir, env, &stdout, t.Output()
			if err := command.Run(); err != nil {
				return fmt.Errorf("firstgo %s: %w\n%s", step.line, err, &stdout)
			}
			if !strings.Contains(strings.Join(strings.Fields(stdout.String()), " "), example.unit+" "+step.want) {
				return fmt.Errorf("firstgo %s: want %s %s, got\n%s", step.line, example.unit, step.want, &stdout)
			}
		}
	}
	return nil
}

func replaceIn(t *testing.T, dir, file, old, replacement string) {
	t.Helper()
	text := fileText(t, dir, file)
	if !strings.Contains(text, old) {
		t.Fatalf("%s does not hold %q", file, old)
	}
	harness.WriteFiles(t, dir, map[string]string{file: strings.ReplaceAll(text, old, replacement)})
}
