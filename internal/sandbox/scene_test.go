package sandbox_test

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/smithy-go"

	"github.com/firstgo-dev/firstgo/internal/sandbox"
	"github.com/firstgo-dev/firstgo/internal/sandbox/cfnsim"
	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
)

// scene is a sandbox on a fake clock, with real SDK clients and a bucket named "code".
type scene struct {
	*testing.T
	*sandbox.Sandbox
	ctx    context.Context
	cfn    *cloudformation.Client
	s3     *s3.Client
	lambda *lambda.Client
	ssm    *ssm.Client
	sets   int
}

func play(t *testing.T, f func(*scene)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := open(t, sim.Options{})
		must(s.s3.CreateBucket(s.ctx, &s3.CreateBucketInput{Bucket: new("code")}))
		f(s)
	})
}

func open(t *testing.T, options sim.Options) *scene {
	box := sandbox.Start(t, options)
	admin := box.Admin()
	return &scene{
		T: t, Sandbox: box, ctx: t.Context(),
		cfn: cloudformation.NewFromConfig(admin), s3: s3.NewFromConfig(admin), lambda: lambda.NewFromConfig(admin), ssm: ssm.NewFromConfig(admin),
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// failure is the error of a call, as "Code: message", or "".
func failure[T any](_ T, err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode() + ": " + refusal.ErrorMessage()
	} else if err != nil {
		return "no reply: " + err.Error()
	}
	return ""
}

func (s *scene) equal(got, want any) {
	s.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.Errorf("got  %v\nwant %v", got, want)
	}
}

// has checks that got holds each part, in order.
func (s *scene) has(got string, parts ...string) {
	s.Helper()
	rest := got
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			s.Errorf("no %q, in its place, in:\n%s", part, got)
			return
		}
	}
}

func (s *scene) put(key, content string) {
	must(s.s3.PutObject(s.ctx, &s3.PutObjectInput{Bucket: new("code"), Key: &key, Body: strings.NewReader(content)}))
}

func zipOf(source string) []byte {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	must(io.WriteString(must(archive.Create("app.py")), source))
	must(0, archive.Close())
	return content.Bytes()
}

func sha(content []byte) string {
	sum := sha256.Sum256(content)
	return base64.StdEncoding.EncodeToString(sum[:])
}

// input asks for a change set. Each parameter is KEY=VALUE, or KEY to keep its value.
func (s *scene) input(stack, body string, parameters ...string) *cloudformation.CreateChangeSetInput {
	s.sets++
	in := &cloudformation.CreateChangeSetInput{
		StackName: &stack, ChangeSetName: new(fmt.Sprint("set", s.sets)), TemplateBody: &body, IncludeNestedStacks: new(true),
		Capabilities: []types.Capability{types.CapabilityCapabilityIam, types.CapabilityCapabilityAutoExpand},
	}
	s.With(func(scope sim.Scope) {
		if live := cfnsim.Find(scope, stack); live == nil || live.Status == "REVIEW_IN_PROGRESS" {
			in.ChangeSetType = types.ChangeSetTypeCreate
		}
	})
	for _, parameter := range parameters {
		if key, value, given := strings.Cut(parameter, "="); given {
			in.Parameters = append(in.Parameters, types.Parameter{ParameterKey: &key, ParameterValue: &value})
		} else {
			in.Parameters = append(in.Parameters, types.Parameter{ParameterKey: &key, UsePreviousValue: new(true)})
		}
	}
	return in
}

func (s *scene) describe(id *string) *cloudformation.DescribeChangeSetOutput {
	return must(s.cfn.DescribeChangeSet(s.ctx, &cloudformation.DescribeChangeSetInput{ChangeSetName: id, IncludePropertyValues: new(true)}))
}

func (s *scene) planned(in *cloudformation.CreateChangeSetInput) *cloudformation.DescribeChangeSetOutput {
	id := must(s.cfn.CreateChangeSet(s.ctx, in)).Id
	time.Sleep(time.Second)
	return s.describe(id)
}

func (s *scene) plan(stack, body string, parameters ...string) *cloudformation.DescribeChangeSetOutput {
	return s.planned(s.input(stack, body, parameters...))
}

func (s *scene) execute(set *cloudformation.DescribeChangeSetOutput) {
	s.Helper()
	if set.Status != types.ChangeSetStatusCreateComplete {
		s.Fatalf("the change set is %s: %s", set.Status, aws.ToString(set.StatusReason))
	}
	must(s.cfn.ExecuteChangeSet(s.ctx, &cloudformation.ExecuteChangeSetInput{ChangeSetName: set.ChangeSetId, ClientRequestToken: set.ChangeSetName}))
}

// run executes a change set, gives it three seconds, and returns the stack's status.
func (s *scene) run(set *cloudformation.DescribeChangeSetOutput) types.StackStatus {
	s.Helper()
	s.execute(set)
	time.Sleep(3 * time.Second)
	return s.stack(*set.StackId).StackStatus
}

func (s *scene) deploy(stack, body string, parameters ...string) types.StackStatus {
	s.Helper()
	return s.run(s.plan(stack, body, parameters...))
}

func (s *scene) stack(name string) types.Stack {
	return must(s.cfn.DescribeStacks(s.ctx, &cloudformation.DescribeStacksInput{StackName: &name})).Stacks[0]
}

func (s *scene) output(stack, key string) string {
	for _, output := range s.stack(stack).Outputs {
		if *output.OutputKey == key {
			return *output.OutputValue
		}
	}
	return "(absent)"
}

// history is a stack's events, oldest first, one a line.
func (s *scene) history(stack string) string {
	var lines []string
	for pages := cloudformation.NewDescribeStackEventsPaginator(s.cfn, &cloudformation.DescribeStackEventsInput{StackName: &stack}); pages.HasMorePages(); {
		for _, e := range must(pages.NextPage(s.ctx)).StackEvents {
			lines = append(lines, fmt.Sprintf("%s %s %s [%s]", *e.LogicalResourceId, e.ResourceStatus, aws.ToString(e.ResourceStatusReason), aws.ToString(e.ClientRequestToken)))
		}
	}
	slices.Reverse(lines)
	return strings.Join(lines, "\n")
}

func (s *scene) physicalID(stack, id string) string {
	return *must(s.cfn.DescribeStackResource(s.ctx, &cloudformation.DescribeStackResourceInput{StackName: &stack, LogicalResourceId: &id})).StackResourceDetail.PhysicalResourceId
}

func (s *scene) parameter(name string) string {
	out, err := s.ssm.GetParameter(s.ctx, &ssm.GetParameterInput{Name: &name})
	if err != nil {
		return "(absent)"
	}
	return *out.Parameter.Value
}

// changes is a change set in one line, with the hashes in logical ids as #.
func changes(set *cloudformation.DescribeChangeSetOutput) string {
	var words []string
	for _, change := range set.Changes {
		c := change.ResourceChange
		words = append(words, strings.TrimSpace(fmt.Sprintf("%s %s %s", c.Action, *c.LogicalResourceId, c.Replacement)))
	}
	for i, word := range words {
		words[i] = regexp.MustCompile(`[0-9a-f]{10}\b`).ReplaceAllString(word, "#")
	}
	slices.Sort(words)
	return strings.Join(words, ", ")
}
