package test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/firstgo-dev/firstgo/internal/artifact/bucket"
	"github.com/firstgo-dev/firstgo/internal/cloud"
	"github.com/firstgo-dev/firstgo/internal/wait"
	"github.com/firstgo-dev/firstgo/test/harness"
)

// TestExamplesOnARealAccount costs money, so it runs only in the account that FIRSTGO_LIVE_ACCOUNT names.
func TestExamplesOnARealAccount(t *testing.T) {
	account := os.Getenv("FIRSTGO_LIVE_ACCOUNT")
	if account == "" {
		t.Skip("FIRSTGO_LIVE_ACCOUNT is not set")
	}
	settings, err := config.LoadDefaultConfig(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	tryExamples(t, account, settings, os.Environ())
}

// The same steps and the same clean-up, so that they are known to work before anyone pays for them.
func TestExamplesOnTheServedSandbox(t *testing.T) {
	t.Parallel()
	port := harness.FreePort(t)
	endpoint := fmt.Sprint("http://127.0.0.1:", port)
	env := harness.Environ(t, endpoint)
	harness.Serve(t, port, env, binary, "sandbox", "serve", "--memory", "-C", t.TempDir(), "--port", fmt.Sprint(port))
	tryExamples(t, "123456789012", aws.Config{
		Region: "us-east-1", BaseEndpoint: &endpoint, HTTPClient: cloud.NewClient(0, nil), Credentials: credentials.NewStaticCredentialsProvider("testing", "testing", ""),
	}, env)
}

// tryExamples deploys, redeploys and rolls back hello and shop under names of its own, then removes all that it made.
func tryExamples(t *testing.T, account string, settings aws.Config, env []string) {
	if caller, err := sts.NewFromConfig(settings).GetCallerIdentity(t.Context(), &sts.GetCallerIdentityInput{}); err != nil || aws.ToString(caller.Account) != account {
		t.Fatalf("the credentials are not for account %s (%v)", account, err)
	}
	name := "firstgo-test-" + strings.ToLower(rand.Text()[:8])
	t.Logf("everything made is named %s…", name)
	create := &s3.CreateBucketInput{Bucket: &name}
	if settings.Region != "us-east-1" {
		create.CreateBucketConfiguration = &s3types.CreateBucketConfiguration{LocationConstraint: s3types.BucketLocationConstraint(settings.Region)}
	}
	if _, err := bucket.NewClient(settings).CreateBucket(t.Context(), create); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		ctx := context.Background()
		if err := errors.Join(removeService(ctx, settings, name), removeStack(ctx, settings, name+"-infra"), removeStack(ctx, settings, name), removeBucket(ctx, settings, name)); err != nil {
			t.Errorf("remove what is named %s… by hand: %v", name, err)
		}
	})

	hello, shop := copyExample(t, "hello", filepath.Join(t.TempDir(), "hello")), copyExample(t, "shop", filepath.Join(t.TempDir(), "shop"))
	replaceIn(t, hello, "samconfig.toml", `"hello"`, `"`+name+`"`)
	replaceIn(t, hello, "samconfig.toml", "resolve_s3 = true", `s3_bucket = "`+name+`"`)
	for _, file := range []string{"firstgo.yaml", "infra/template.yaml", "api/task.json"} {
		replaceIn(t, shop, file, "shop", name)
	}
	for _, example := range []struct{ dir, unit, file, old, replacement string }{
		{hello, "hello", "greet/app.py", "world", "everyone"},
		{shop, "api", "api/task.json", "EUR", "CHF"},
	} {
		expect := func(status string, args ...string) {
			t.Helper()
			if got := firstgo(t, 0, example.dir, env, append(args, "--yes", "--require-verified")...); !strings.Contains(strings.Join(strings.Fields(got.stdout), " "), example.unit+" "+status) {
				t.Fatalf("want %s %s, got %s", example.unit, status, got)
			}
		}
		expect("verified", "deploy")
		expect("unchanged", "deploy")
		replaceIn(t, example.dir, example.file, example.old, example.replacement)
		expect("verified", "deploy")
		expect("verified", "rollback", example.unit)
		firstgo(t, 0, example.dir, env, "status", "--exit-code")
	}
}

func replaceIn(t *testing.T, dir, file, old, replacement string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, file))
	if err != nil || !strings.Contains(string(text), old) {
		t.Fatalf("%s does not hold %q (%v)", file, old, err)
	}
	harness.WriteFiles(t, dir, map[string]string{file: strings.ReplaceAll(string(text), old, replacement)})
}

func removeService(ctx context.Context, settings aws.Config, cluster string) error {
	api := ecs.NewFromConfig(settings)
	_, err := api.DeleteService(ctx, &ecs.DeleteServiceInput{Cluster: &cluster, Service: aws.String("api"), Force: aws.Bool(true)})
	if strings.HasSuffix(cloud.Code(err), "NotFoundException") {
		return nil
	} else if err != nil {
		return err
	}
	return wait.For(ctx, wait.Options{What: "the service's deletion", Timeout: 20 * time.Minute}, func(ctx context.Context) error {
		reply, err := api.DescribeServices(ctx, &ecs.DescribeServicesInput{Cluster: &cluster, Services: []string{"api"}})
		if err != nil || len(reply.Services) == 0 {
			return err
		}
		if status := aws.ToString(reply.Services[0].Status); status != "INACTIVE" {
			return wait.NotYet("%s", status)
		}
		for revision := 1; err == nil; revision++ {
			_, err = api.DeregisterTaskDefinition(ctx, &ecs.DeregisterTaskDefinitionInput{TaskDefinition: aws.String(fmt.Sprintf("%s-api:%d", cluster, revision))})
		}
		return nil
	})
}

func removeStack(ctx context.Context, settings aws.Config, name string) error {
	api := cloudformation.NewFromConfig(settings)
	if _, err := api.DeleteStack(ctx, &cloudformation.DeleteStackInput{StackName: &name}); err != nil {
		return err
	}
	return wait.For(ctx, wait.Options{What: "the stack's deletion", Timeout: 30 * time.Minute}, func(ctx context.Context) error {
		reply, err := api.DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &name})
		switch {
		case cloud.Code(err) == "ValidationError":
			return nil
		case err != nil:
			return err
		case reply.Stacks[0].StackStatus == "DELETE_FAILED":
			return errors.New(aws.ToString(reply.Stacks[0].StackStatusReason))
		}
		return wait.NotYet("%s", reply.Stacks[0].StackStatus)
	})
}

func removeBucket(ctx context.Context, settings aws.Config, name string) error {
	api := bucket.NewClient(settings)
	objects, err := api.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: &name})
	if err != nil {
		return err
	}
	for _, object := range objects.Contents {
		if _, err := api.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &name, Key: object.Key}); err != nil {
			return err
		}
	}
	_, err = api.DeleteBucket(ctx, &s3.DeleteBucketInput{Bucket: &name})
	return err
}
