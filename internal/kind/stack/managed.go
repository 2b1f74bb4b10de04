package stack

import (
	"context"
	"crypto/md5"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/firstgo-dev/firstgo/internal/artifact/image"
	"github.com/firstgo-dev/firstgo/internal/cloud"
	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/document"
	"github.com/firstgo-dev/firstgo/internal/kind/stack/cfn"
	"github.com/firstgo-dev/firstgo/internal/report"
	"github.com/firstgo-dev/firstgo/internal/state"
	"github.com/firstgo-dev/firstgo/internal/unit"
	"github.com/firstgo-dev/firstgo/internal/wait"
)

// The names here are SAM's, so that either tool can use what the other made.
const (
	bucketStack    = "aws-sam-cli-managed-default"
	bucketResource = "SamCliSourceBucket"
	bucketOutput   = "SourceBucket"
)

var (
	//go:embed managed_bucket.yaml
	bucketTemplate string
	//go:embed managed_repository.yaml
	repositoryTemplate string
)

// exclusively runs work while no other unit of the run works on a managed stack.
func (t *Tools) exclusively(ctx context.Context, work func() error) error {
	t.once.Do(func() { t.managing, t.buckets = make(chan struct{}, 1), map[*cloud.Session]string{} })
	select {
	case t.managing <- struct{}{}:
		defer func() { <-t.managing }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// managedBucket returns SAM's bucket in this region, and creates it if there is none.
func (s *Stack) managedBucket(ctx context.Context) (name string, err error) {
	err = s.tools.exclusively(ctx, func() error {
		if name = s.tools.buckets[s.aws]; name != "" {
			return nil
		}
		client, live, err := s.manage(ctx, bucketStack, func(_ *cfn.Client, live *cfn.Stack) (*cfn.Proposal, error) {
			if live.Deployed() {
				return nil, nil
			}
			report.Info(ctx, "creating SAM's bucket for artifacts, in stack %s", bucketStack)
			return &cfn.Proposal{Body: bucketTemplate, Tags: map[string]string{"ManagedStackSource": "AwsSamCli"}}, nil
		})
		if err != nil {
			return err
		}
		if name = live.Outputs[bucketOutput]; name == "" {
			resources, err := client.Resources(ctx, live.ID)
			if err != nil {
				return err
			}
			if at := slices.IndexFunc(resources, func(r cfn.Resource) bool { return r.Path == bucketResource }); at >= 0 {
				name = resources[at].PhysicalID
			}
		}
		if s.tools.buckets[s.aws] = name; name == "" {
			return diag.New("managed-stack", "stack %s has no bucket, so it is not SAM's", bucketStack).Then("name a bucket with --s3-bucket")
		}
		return nil
	})
	return name, err
}

// manage brings one of SAM's stacks to what want asks, which may only add to it.
// Another machine may be doing the same at that moment.
func (s *Stack) manage(ctx context.Context, name string, want func(*cfn.Client, *cfn.Stack) (*cfn.Proposal, error)) (client *cfn.Client, live *cfn.Stack, err error) {
	if client, err = cfn.New(ctx, s.aws); err != nil {
		return nil, nil, err
	}
	done := false
	err = cfn.Retry(ctx, name, func(ctx context.Context) (err error) {
		moved := diag.New("managed-stack", "stack %s does not settle", name).Because(cfn.ErrMoved)
		if live, err = client.Settle(ctx, name, false); err != nil {
			return err
		}
		if done {
			if !live.Steady() {
				return moved
			}
			return nil
		}
		proposal, err := want(client, live)
		if err != nil || proposal == nil {
			return err
		}
		proposal.Stack = name
		if err := addTo(ctx, client, live, *proposal); err != nil && !errors.Is(err, unit.ErrStale) {
			return err
		} else if err == nil {
			done = true
		}
		return moved
	})
	return client, live, err
}

func addTo(ctx context.Context, client *cfn.Client, live *cfn.Stack, proposal cfn.Proposal) (err error) {
	var set *cfn.ChangeSet
	journal := state.Scratch()
	if live.Stillborn() {
		set, err = client.Recreate(ctx, live.Base(), proposal, journal)
	} else {
		set, err = client.Propose(ctx, live, proposal, journal)
	}
	if err != nil || set == nil {
		return err
	}
	if slices.ContainsFunc(set.Changes, func(c unit.Change) bool { return c.Action != unit.Add }) {
		// What was read of the stack was out of date. Running this could delete a repository.
		return errors.Join(diag.New("managed-stack", "stack %s has changed since it was read", proposal.Stack).Because(cfn.ErrMoved), client.Discard(ctx, set))
	}
	return client.Execute(ctx, *set, "", cfn.Following{}, journal)
}

var notLowerAlphanumeric = regexp.MustCompile(`[^a-z0-9]`)

func shortHash(name string) string { return fmt.Sprintf("%.4x", md5.Sum([]byte(name))) }

func companionStack(stack string) string {
	return fmt.Sprintf("%.104s-%s-CompanionStack", stack, shortHash(stack))
}

// companionRepository returns the name of a function's repository, and the stem of its logical ids.
func companionRepository(stack, function string) (name, stem string) {
	function = strings.ReplaceAll(function, "/", "")
	part := func(text string) string {
		return notLowerAlphanumeric.ReplaceAllString(strings.ToLower(text), "") + shortHash(text)
	}
	return part(stack) + "/" + part(function) + "repo", fmt.Sprintf("%.52s%s", function, shortHash(function))
}

// managedRepositories returns each function's repository in SAM's companion
// stack, adding those that it lacks. It never removes one.
func (p *publication) managedRepositories(ctx context.Context, functions []string) (map[string]image.Reference, error) {
	stack := p.settings.Stack
	if stack == "" {
		return nil, diag.Input("unsupported", "--resolve-image-repos needs a stack's name, which package does not have").Then("pass --image-repository, or use firstgo sam deploy")
	}
	var unused []string
	_, _, err := p.manage(ctx, companionStack(stack), func(client *cfn.Client, live *cfn.Stack) (_ *cfn.Proposal, err error) {
		text := "AWSTemplateFormatVersion: '2010-09-09'\nDescription: Image repositories for stack " + stack
		if live.Deployed() {
			if text, err = client.Template(ctx, live.ID); err != nil {
				return nil, err
			}
		}
		body, spare, err := withRepositories(text, stack, functions)
		if unused = spare; body == "" || err != nil {
			return nil, err
		}
		report.Info(ctx, "adding image repositories to stack %s", companionStack(stack))
		return &cfn.Proposal{Body: body}, nil
	})
	if err != nil {
		return nil, err
	}
	if len(unused) > 0 {
		p.notes = append(p.notes, "these repositories belong to no function now, and are kept: "+strings.Join(unused, ", "))
	}
	repositories := map[string]image.Reference{}
	for _, function := range functions {
		name, _ := companionRepository(stack, function)
		err := wait.For(ctx, wait.Options{What: "the repository " + name, Lag: 30 * time.Second}, func(ctx context.Context) (err error) {
			if repositories[function], err = p.images().FindRepository(ctx, name); errors.Is(err, image.ErrNotFound) {
				return wait.Lagging(err)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return repositories, nil
}

// withRepositories adds to a companion stack's template. body is empty if nothing was missing.
func withRepositories(text, stack string, functions []string) (body string, unused []string, err error) {
	root, err := document.Parse(companionStack(stack), []byte(text))
	if err != nil {
		return "", nil, err
	}
	var wanted []string
	missing := false
	for _, function := range functions {
		name, stem := companionRepository(stack, function)
		if wanted = append(wanted, stem+"Repo"); document.Get(root, "Resources", stem+"Repo") != nil {
			continue
		}
		addition, err := document.Parse("", []byte(strings.NewReplacer("STEM", stem, "NAME", name, "COMPANION", companionStack(stack)).Replace(repositoryTemplate)))
		if err != nil {
			return "", nil, err
		}
		root, missing = document.Merge(root, addition), true
	}
	for id, resource := range document.Entries(document.Get(root, "Resources")) {
		if !slices.Contains(wanted, id.Value) {
			unused = append(unused, document.TextAt(resource, "Properties", "RepositoryName"))
		}
	}
	if !missing {
		return "", unused, nil
	}
	rendered, err := document.YAML(root)
	return string(rendered), unused, err
}
