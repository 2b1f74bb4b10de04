package rollout

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/firstgo-dev/firstgo/internal/cloud"
	"github.com/firstgo-dev/firstgo/internal/wait"
)

// Watch looks on while something else, such as CloudFormation, creates or
// updates the service. since is when that began, best by AWS's clock. Neither
// the service nor its cluster need exist yet, and Watch writes nothing.
//
// It returns an explained error with ErrFailed inside as soon as a deployment
// started since then fails, and nil once one succeeds. If none starts it waits
// until ctx ends. Any other error means only that it could not look.
func (s Service) Watch(ctx context.Context, since time.Time) error {
	for {
		var d Deployment
		options := wait.Options{What: "a deployment of " + s.String(), First: pollPause, Max: 3 * pollPause, Quiet: true}
		err := wait.For(ctx, options, func(ctx context.Context) error {
			service, err := s.Describe(ctx)
			if _, unknown := errors.AsType[*types.ClusterNotFoundException](err); err != nil && !unknown {
				return cloud.Tolerate(err)
			}
			if d = FirstSince(service, since); d.ID == "" {
				return wait.NotYet("none has started")
			}
			return nil
		})
		if err != nil {
			return err
		}
		// A deployment that gives way to another, such as CloudFormation's own rollback, has not itself failed.
		if _, err = s.Follow(ctx, d, Want{}); !errors.Is(err, ErrSuperseded) {
			return err
		}
		since = d.Started.Add(time.Millisecond)
	}
}

// Explain returns why tasks of the service have failed since a time, or nil if
// it finds no cause. It is for a failure that is already known from elsewhere,
// so a single failed task is enough. It writes nothing, and does not wait.
func (s Service) Explain(ctx context.Context, since time.Time) error {
	ctx, cancel := wait.Overtime(ctx, explainLimit)
	defer cancel()
	service, _ := s.Describe(ctx) // a failed creation is deleted, and its tasks may outlast it
	f := s.follower(ctx, Deployment{}, Want{})
	f.service, f.since = cmp.Or(service, &types.Service{}), since
	read, _ := s.tasks(ctx)
	read.tasks = slices.Clone(read.tasks) // other readers may hold the same
	slices.SortFunc(read.tasks, func(a, b types.Task) int { return aws.ToTime(a.CreatedAt).Compare(aws.ToTime(b.CreatedAt)) })
	for _, task := range read.tasks {
		if hasFailed(task) && !aws.ToTime(task.CreatedAt).Before(since) {
			f.deployment = Deployment{ID: aws.ToString(task.StartedBy), TaskDefinition: aws.ToString(task.TaskDefinitionArn)}
			f.absorb(read)
			break
		}
	}
	if cause := f.cause(ctx); cause != nil {
		return f.withServing(ctx, cause.Because(ErrFailed))
	}
	return nil
}

var failedDeployment = regexp.MustCompile(`\(deployment ([^)]+)\) deployment failed`)

// FirstSince returns the first deployment that started at or after a time. Its
// ID is empty if there is none. One that failed and has left the list is known
// only from the service's events, and has no TaskDefinition.
func FirstSince(service *types.Service, since time.Time) (first Deployment) {
	if !Active(service) {
		return first
	}
	for _, listed := range service.Deployments {
		if d := identify(&listed); !d.Started.Before(since) && (first.ID == "" || d.Started.Before(first.Started)) {
			first = d
		}
	}
	for _, event := range eventsSince(service, since) {
		match := failedDeployment.FindStringSubmatch(aws.ToString(event.Message))
		if match != nil && (first.ID == "" || rolledBackTo(service, first, event)) &&
			findDeployment(service, func(d types.Deployment) bool { return aws.ToString(d.Id) == match[1] }) == nil {
			return Deployment{ID: match[1], Started: since}
		}
	}
	return first
}

// rolledBackTo reports whether d is only ECS's answer to the failure that event tells of.
func rolledBackTo(service *types.Service, d Deployment, event types.ServiceEvent) bool {
	listed := findDeployment(service, func(other types.Deployment) bool { return aws.ToString(other.Id) == d.ID })
	return isRollback(listed) && !d.Started.Before(aws.ToTime(event.CreatedAt))
}
