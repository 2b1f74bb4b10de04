package stack

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/firstgo-dev/firstgo/internal/artifact/bucket"
	"github.com/firstgo-dev/firstgo/internal/artifact/image"
	"github.com/firstgo-dev/firstgo/internal/cloud"
	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/kind/stack/cfn"
	"github.com/firstgo-dev/firstgo/internal/kind/stack/template"
	"github.com/firstgo-dev/firstgo/internal/unit"
	"github.com/firstgo-dev/firstgo/internal/wait"
)

func (v *verifier) functionChecks(ctx context.Context) ([]check, error) {
	config, err := v.aws.Config(ctx)
	if err != nil {
		return nil, err
	}
	api := lambda.NewFromConfig(config)
	var checks []check
	// The stack's list, not the template's: a remote template or a macro may have added some.
	for _, resource := range v.resources {
		if resource.Type != "AWS::Lambda::Function" || resource.PhysicalID == "" || resource.Status == "DELETE_COMPLETE" {
			continue
		}
		f := function{Resource: resource.Path}
		if at := slices.IndexFunc(v.Functions, func(known function) bool { return known.Resource == resource.Path }); at >= 0 {
			f = v.Functions[at]
		}
		c := &functionCheck{verifier: v, api: api, function: f, name: resource.PhysicalID, updated: resource.Updated}
		if f.Digest == "" {
			if c.source, err = v.sourceOf(ctx, resource.Path); err != nil {
				return nil, err
			}
			c.Digest, c.Alias = bucket.DigestOf(c.source.Key), c.source.Alias
		}
		checks = append(checks, func(ctx context.Context) (unit.Evidence, error) {
			err := v.patiently(ctx, "function "+f.Resource, c.look)
			if errors.Is(err, errModified) {
				return unit.Evidence{Gaps: []string{f.Resource + " " + err.Error()}}, nil
			} else if cloud.Denied(err) {
				return unit.Evidence{Gaps: []string{f.Resource + " could not be read: " + cloud.Message(err)}}, nil
			}
			return c.evidence, err
		})
	}
	return checks, nil
}

type functionCheck struct {
	*verifier
	function
	api  *lambda.Client
	name string
	// source is what the live template says of code that firstgo did not publish.
	source template.Source
	// updated is when the stack last changed the function.
	updated  time.Time
	evidence unit.Evidence
}

func (c *functionCheck) gap(format string, args ...any) {
	c.evidence.Gaps = append(c.evidence.Gaps, fmt.Sprintf(format, args...))
}

func (c *functionCheck) look(ctx context.Context) error {
	c.evidence = unit.Evidence{}
	latest, err := c.read(ctx, "")
	if err != nil {
		return err
	}
	running, want := runningDigest(latest), c.Digest
	if want == "" {
		if want, err = c.expected(ctx, latest); err != nil {
			return err
		}
	}
	if want != "" && running != want {
		return c.wrongCode(latest, running, want)
	}
	through, err := c.checkAliases(ctx, latest)
	if err != nil {
		return err
	}
	switch {
	case want != "":
		c.evidence.Observed = []string{fmt.Sprintf("%s runs %.19s%s", c.Resource, running, through)}
	case c.source.Inline && lastModified(latest).After(c.updated.Add(time.Second)):
		return c.rereadResource(ctx)
	case c.source.Inline:
		c.evidence.Observed = []string{fmt.Sprintf("%s has its inline code, unmodified since the stack updated it%s", c.Resource, through)}
	case c.source.Key != "":
		c.gap("the code of %s comes from S3 under a name that says nothing of its content; package it with firstgo to have it checked", c.Resource)
	case c.source.Image == "":
		c.gap("%s runs %.19s, and what it should run cannot be worked out from its template", c.Resource, running)
	}
	return nil
}

func lastModified(f *lambda.GetFunctionOutput) time.Time {
	at, _ := time.Parse("2006-01-02T15:04:05.999Z0700", aws.ToString(f.Configuration.LastModified))
	return at
}

var errModified = errors.New("was modified after the stack last updated it, and inline code has no hash to compare")

// rereadResource asks for another look, since the stack's own record may be what lags.
func (c *functionCheck) rereadResource(ctx context.Context) error {
	resources, err := c.cfn.Resources(ctx, c.StackID)
	for _, resource := range resources {
		if resource.Path == c.Resource && resource.Updated.After(c.updated) {
			c.updated = resource.Updated
			return wait.NotYet("the stack's record was behind")
		}
	}
	return cmp.Or(err, wait.Lagging(errModified))
}

// read returns a version of the function once no update is running on it.
func (c *functionCheck) read(ctx context.Context, version string) (*lambda.GetFunctionOutput, error) {
	input := &lambda.GetFunctionInput{FunctionName: &c.name}
	if version != "" {
		input.Qualifier = &version
	}
	reply, err := c.api.GetFunction(ctx, input)
	if cloud.Code(err) == "ResourceNotFoundException" {
		return nil, wait.Lagging(diag.New("function-drift", "the function %s (%s) does not exist, though the stack lists it", c.Resource, c.name).
			Then("it was deleted behind the stack's back; rename it in the template to have it made again"))
	} else if err != nil {
		return nil, err
	}
	if reply.Configuration == nil {
		return nil, wait.Lagging(errors.New("the reply for function " + c.Resource + " has no configuration"))
	}
	switch f := reply.Configuration; {
	case f.LastUpdateStatus == types.LastUpdateStatusInProgress, f.State == types.StatePending:
		return nil, wait.NotYet("%s, last update %s", f.State, f.LastUpdateStatus)
	case f.LastUpdateStatus == types.LastUpdateStatusFailed:
		return nil, wait.Lagging(diag.New("function-failed", "the last update of %s failed, so the code before it still runs", c.Resource).With(aws.ToString(f.LastUpdateStatusReason)))
	case f.State == types.StateFailed, f.State == types.StateInactive && f.StateReasonCode != types.StateReasonCodeIdle && f.StateReasonCode != "":
		return nil, wait.Lagging(diag.New("function-failed", "%s is %s, and cannot be invoked", c.Resource, f.State).With(aws.ToString(f.StateReason)))
	case !slices.Contains([]types.State{"", types.StateActive, types.StateInactive, "ActiveNonInvocable"}, f.State): // an idle one wakes when it is called
		c.gap("%s is in the state %s", c.Resource, f.State)
	}
	return reply, nil
}

// runningDigest is that of the function's image or zip, in the form of an artifact's.
func runningDigest(f *lambda.GetFunctionOutput) string {
	if f.Code != nil {
		if _, digest, pinned := strings.Cut(aws.ToString(f.Code.ResolvedImageUri), "@"); pinned {
			return digest
		}
	}
	sum := aws.ToString(f.Configuration.CodeSha256)
	if raw, err := base64.StdEncoding.DecodeString(sum); err == nil && len(raw) == 32 {
		sum = hex.EncodeToString(raw)
	}
	return "sha256:" + sum
}

// expected works out what a function should run from the image that its template names. It is "" if that cannot be told.
func (c *functionCheck) expected(ctx context.Context, f *lambda.GetFunctionOutput) (string, error) {
	if c.source.Image == "" {
		return "", nil
	}
	reference, err := image.ParseReference(c.source.Image)
	if err != nil || reference.Digest != "" {
		return reference.Digest, err
	}
	resolved, err := c.images().Resolve(ctx, reference)
	if errors.Is(err, image.ErrDenied) || errors.Is(err, image.ErrNotFound) {
		c.gap("%s names the tag %s, which could not be looked up: %v", c.Resource, reference, err)
		return "", nil
	} else if err != nil {
		return "", err
	}
	if running := runningDigest(f); slices.Contains(resolved.Digests(), running) {
		return running, nil
	}
	return "", wait.Lagging(diag.New("function-drift", "%s runs an older image than the one that its tag names now", c.Resource).
		With(fmt.Sprintf("%s is %s", reference, resolved.Reference.Digest), "it runs "+runningDigest(f), "CloudFormation updates a function only when the text of its URI changes").
		Then("give the image by digest, or by a new tag"))
}

func (c *functionCheck) wrongCode(f *lambda.GetFunctionOutput, running, want string) error {
	modified := aws.ToString(f.Configuration.LastModified)
	err := diag.New("function-drift", "the code of %s was changed behind the stack's back", c.Resource).
		With("the stack deployed "+want, "the function runs "+running+", last modified "+modified, "CloudFormation does not notice this, so deploying the same code again changes nothing")
	if name, key, inS3 := bucket.Split(c.Location); inS3 {
		err = err.Then("save that change if it is wanted; then deploy new code, or run: aws lambda update-function-code --function-name %s --s3-bucket %s --s3-key %s", c.name, name, key)
	} else if c.Location != "" {
		err = err.Then("deploy a new image, or run: aws lambda update-function-code --function-name %s --image-uri %s", c.name, c.Location)
	}
	// However late the change, it may be one that a rollback has just undone.
	return wait.Lagging(err)
}

// checkAliases requires that callers who come through an alias reach the new
// code. Of several aliases one is enough, since the others may lag on purpose.
func (c *functionCheck) checkAliases(ctx context.Context, latest *lambda.GetFunctionOutput) (through string, err error) {
	aliases := slices.DeleteFunc(slices.Clone(c.resources), func(r cfn.Resource) bool {
		return r.Type != "AWS::Lambda::Alias" || !strings.Contains(r.PhysicalID, ":function:"+c.name+":") ||
			(c.Alias && !strings.HasPrefix(r.Path, c.Resource+"Alias"))
	})
	if len(aliases) == 0 && c.Alias {
		c.gap("%s should have an alias, and the stack lists none", c.Resource)
	}
	var behind error
	for _, resource := range aliases {
		name := resource.PhysicalID[strings.LastIndex(resource.PhysicalID, ":")+1:]
		alias, err := c.api.GetAlias(ctx, &lambda.GetAliasInput{FunctionName: &c.name, Name: &name})
		if cloud.Code(err) == "ResourceNotFoundException" {
			return "", wait.Lagging(diag.New("function-drift", "the alias %s of %s does not exist, though the stack lists it", name, c.Resource))
		} else if err != nil {
			return "", err
		}
		version := aws.ToString(alias.FunctionVersion)
		served, err := c.read(ctx, version)
		if err != nil {
			return "", err
		}
		if runningDigest(served) == runningDigest(latest) {
			if alias.RoutingConfig != nil && len(alias.RoutingConfig.AdditionalVersionWeights) > 0 {
				c.gap("the alias %s of %s also sends traffic to version %s", name, c.Resource, strings.Join(slices.Sorted(maps.Keys(alias.RoutingConfig.AdditionalVersionWeights)), ", "))
			}
			if differing := differences(served.Configuration, latest.Configuration); differing != "" {
				c.gap("the alias %s of %s serves this code with older %s, since no new version was published; see AutoPublishAliasAllProperties", name, c.Resource, differing)
			}
			return fmt.Sprintf(" through alias %s (version %s)", name, version), nil
		}
		if !slices.Contains(c.PinnedAliases, resource.Path) {
			behind = cmp.Or(behind, wait.Lagging(diag.New("alias-behind", "the alias %s of %s still serves other code", name, c.Resource).
				With("the stack deployed "+runningDigest(latest), "version "+version+" runs "+runningDigest(served)).
				Then("publish a new version (an AWS::Lambda::Version is made only once; AutoPublishAlias makes one for each change), or move the alias back if it was moved by hand")))
		}
	}
	if behind == nil && len(aliases) > 0 {
		c.gap("every alias of %s is pinned to a version with other code", c.Resource)
	}
	return "", behind
}

// differences names the settings in which a published version is behind the function.
func differences(served, latest *types.FunctionConfiguration) string {
	variables := func(f *types.FunctionConfiguration) map[string]string {
		if f.Environment == nil {
			return nil
		}
		return f.Environment.Variables
	}
	var names []string
	for name, same := range map[string]bool{
		"layers":    slices.EqualFunc(served.Layers, latest.Layers, func(a, b types.Layer) bool { return aws.ToString(a.Arn) == aws.ToString(b.Arn) }),
		"variables": maps.Equal(variables(served), variables(latest)),
		"handler":   aws.ToString(served.Handler) == aws.ToString(latest.Handler),
		"runtime":   served.Runtime == latest.Runtime,
		"memory":    aws.ToInt32(served.MemorySize) == aws.ToInt32(latest.MemorySize),
		"timeout":   aws.ToInt32(served.Timeout) == aws.ToInt32(latest.Timeout),
	} {
		if !same {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " and ")
}
