package cfn

import (
	"context"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"github.com/firstgo-dev/firstgo/internal/cloud"
	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/report"
	"github.com/firstgo-dev/firstgo/internal/unit"
	"github.com/firstgo-dev/firstgo/internal/wait"
)

// Settle waits out any operation on the stack, and returns it ready for a change
// set, or nil if there is none. A state that only a person should resolve is an
// error. keepsFailures admits a stack that failed with its rollback turned off.
func (c *Client) Settle(ctx context.Context, name string, keepsFailures bool) (*Stack, error) {
	var live *Stack
	told := false
	err := wait.For(ctx, wait.Options{What: "another operation on stack " + name}, func(ctx context.Context) (err error) {
		if live, err = c.Describe(ctx, name); err != nil {
			return cloud.Tolerate(err)
		}
		if !live.Busy() {
			return nil
		}
		if !told {
			report.Info(ctx, "stack %s is %s in an operation that this run did not start; waiting for it, then planning", name, live.Status)
			told = true
		}
		return wait.NotYet("%s", live.Status)
	})
	if err != nil || live == nil {
		return nil, err
	}
	stuck := diag.New("stack-stuck", "stack %s is %s, and cannot be updated", name, live.Status).With(live.Reason)
	switch {
	case live.Parent != "":
		return nil, diag.Input("nested-stack", "stack %s is nested in another, which would undo a direct update", name).With("parent: " + live.Parent).Then("deploy the parent")
	case live.Status == "UPDATE_ROLLBACK_FAILED":
		return nil, stuck.Then("mend the resource that could not be rolled back, then run: aws cloudformation continue-update-rollback --stack-name %s", name)
	case live.Status == "CREATE_FAILED" && !keepsFailures:
		return nil, stuck.Then("deploy with --disable-rollback to go on from here; or delete what it made with: aws cloudformation rollback-stack --stack-name %s", name)
	case live.Status == "UPDATE_FAILED" && !keepsFailures:
		return nil, stuck.Then("deploy with --disable-rollback to go on from here; or go back with: aws cloudformation rollback-stack --stack-name %s", name)
	case strings.HasSuffix(live.Status, "ROLLBACK_FAILED") || live.Status == "DELETE_FAILED":
		return nil, stuck.With("it still holds resources, so firstgo will not delete it").
			Then("save what you need from it, then run: aws cloudformation delete-stack --stack-name %s", name)
	}
	return live, nil
}

// CheckEmpty fails unless a stillborn stack holds nothing, so that deleting it loses nothing.
func (c *Client) CheckEmpty(ctx context.Context, s *Stack) error {
	resources, err := c.ownResources(ctx, s.ID)
	if err != nil {
		return err
	}
	var held []string
	for _, r := range resources {
		// SAM retains every version, though a function's go with the function.
		version := r.Status == "DELETE_SKIPPED" && (r.Type == "AWS::Lambda::Version" || r.Type == "AWS::Lambda::LayerVersion")
		if r.Status != "DELETE_COMPLETE" && r.PhysicalID != "" && !version {
			held = append(held, r.Path+"  "+r.Type+"  "+r.PhysicalID+" ("+r.Status+")")
		}
	}
	if len(held) == 0 {
		return nil
	}
	return diag.New("stack-not-empty", "stack %s was never created, and must be deleted first, but it still holds %s", s.Name, diag.Count(len(held), "resource")).
		With(held...).Then("keep or remove those, then run: aws cloudformation delete-stack --stack-name %s", s.Name)
}

// Recreate deletes the stillborn stack that base describes, and proposes a new one in its place.
func (c *Client) Recreate(ctx context.Context, base string, p Proposal, journal unit.Journal) (set *ChangeSet, err error) {
	const note = "recreation"
	type recreation struct {
		Base      string     `json:"base"`
		ChangeSet *ChangeSet `json:"change_set"`
	}
	if earlier := (recreation{}); journal.Recall(note, &earlier) && earlier.Base == base {
		return earlier.ChangeSet, nil
	}
	if err := c.deleteStillborn(ctx, p.Stack, base, journal); err != nil {
		return nil, err
	}
	err = Retry(ctx, p.Stack, func(ctx context.Context) (err error) {
		set, err = c.Propose(ctx, nil, p, journal)
		return err
	})
	if err != nil {
		return nil, err
	}
	return set, journal.Note(ctx, note, recreation{base, set})
}

// deleteStillborn deletes the stack that base describes, if it still is stillborn
// and empty, and waits until its name is free.
func (c *Client) deleteStillborn(ctx context.Context, name, base string, journal unit.Journal) error {
	var deleting string
	if resumed := journal.Recall("deleting", &deleting) && strings.HasPrefix(base, deleting+" "); !resumed {
		live, err := c.stillStillborn(ctx, name, base)
		if err != nil {
			return err
		}
		if err := c.CheckEmpty(ctx, live); err != nil {
			return err
		}
		deleting = live.ID
		if err := journal.Note(ctx, "deleting", deleting); err != nil {
			return err
		}
	}
	report.Info(ctx, "deleting the empty stack that a failed creation left behind")
	// By id, so that a new stack of the same name is never the one deleted. No read
	// can tell for sure whether an interrupted run sent this, and twice does no harm.
	_, err := c.api.DeleteStack(ctx, &cloudformation.DeleteStackInput{StackName: &deleting, ClientRequestToken: aws.String(token(journal, "delete "+deleting))})
	if err != nil && cloud.Code(err) != "TokenAlreadyExistsException" && !absent(err) {
		return err
	}
	return wait.For(ctx, wait.Options{What: "the deletion of the empty stack", Timeout: 15 * time.Minute}, func(ctx context.Context) error {
		switch live, err := c.Describe(ctx, name); {
		case err != nil:
			return cloud.Tolerate(err)
		case live == nil:
			return nil
		case live.ID != deleting:
			if live.Deployed() {
				return errStale(name)
			}
			return nil
		case live.Status == "DELETE_FAILED":
			return diag.New("stack-stuck", "the empty stack %s could not be deleted", name).With(live.Reason)
		default:
			return wait.NotYet("%s", live.Status)
		}
	})
}

// stillStillborn reads the stack that base describes. Such a stack can only be
// deleted, so any other status of it is a read that lags.
func (c *Client) stillStillborn(ctx context.Context, name, base string) (live *Stack, err error) {
	err = wait.For(ctx, wait.Options{What: "stack " + name, Quiet: true, Lag: 30 * time.Second}, func(ctx context.Context) error {
		switch live, err = c.Describe(ctx, name); {
		case err != nil:
			return cloud.Tolerate(err)
		case live.Stillborn() && live.Base() == base:
			return nil
		case live != nil && strings.HasPrefix(base, live.ID+" ") && !strings.HasPrefix(live.Status, "DELETE_"):
			return wait.Lagging(errStale(name))
		}
		return errStale(name)
	})
	return live, err
}

func errStale(name string) *diag.Error {
	return diag.New("plan-stale", "stack %s has changed since it was planned", name).Because(unit.ErrStale)
}

// token is a client token in CloudFormation's form, which also shows in the console's events.
func token(journal unit.Journal, step string) string { return "firstgo-" + journal.Token(step) }
