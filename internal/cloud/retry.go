package cloud

import (
	"context"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go/middleware"
	"golang.org/x/time/rate"

	"github.com/firstgo-dev/firstgo/internal/report"
	"github.com/firstgo-dev/firstgo/internal/wait"
)

const attempts = 10

func newRetryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = attempts
		o.RateLimiter = ratelimit.None // a spent quota would fail calls that were never tried again
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
			pause := min(100*time.Millisecond<<min(attempt, 10), 5*time.Second)
			return pause - wait.Jitter(pause/2), nil
		})
		o.Retryables = []retry.IsErrorRetryable{retry.IsErrorRetryableFunc(func(err error) aws.Ternary {
			_, once := err.(unrepeatable) //nolint:errorlint // set by the middleware just below the retry loop
			return aws.BoolTernary(!once && Transient(err))
		})}
	})
}

// tokenless lists the writes that take no client token, so that sending one
// twice does it twice.
var tokenless = map[string]bool{"ECS.UpdateService": true, "ECS.RegisterTaskDefinition": true}

// scarce lists the calls whose quota bounds a wide run. None is polled, since a
// poll with Urgency would crowd out the calls that start other units.
var scarce = map[string]bool{"RegisterTaskDefinition": true, "DescribeStacks": true}

type onceKey struct{}

// Once turns off retries for calls made with the returned context, except after
// throttling, when AWS has done nothing. After any other Transient error the
// caller must read, and then decide. Writes that take no token are always so.
func Once(ctx context.Context) context.Context { return context.WithValue(ctx, onceKey{}, true) }

type unrepeatable struct{ error }

func (u unrepeatable) Unwrap() error { return u.error }

// quota is one of AWS's token buckets, which several operations may share.
type quota struct {
	name      string
	burst     int
	perSecond float64
}

func quotaOf(service, operation string) (quota, bool) {
	switch service {
	case "ECS":
		switch operation {
		case "RegisterTaskDefinition", "DeregisterTaskDefinition":
			return quota{"ecs task definition writes", 20, 1}, true
		case "DescribeTaskDefinition":
			return quota{"ecs task definition reads", 50, 20}, true
		case "CreateService", "UpdateService", "DeleteService":
			return quota{"ecs service writes", 50, 5}, true
		case "DescribeServices", "ListServices":
			return quota{"ecs service reads", 100, 20}, true
		case "DescribeTasks", "ListTasks":
			return quota{"ecs task reads", 100, 20}, true
		case "DescribeServiceDeployments", "ListServiceDeployments":
			return quota{"ecs deployment reads", 50, 20}, true
		case "RunTask", "StopTask":
			return quota{"ecs task writes", 100, 40}, true
		}
	case "ECR":
		if operation == "PutImage" {
			return quota{"ecr PutImage", 10, 10}, true
		}
	case "Lambda":
		if operation == "GetFunction" {
			return quota{"lambda GetFunction", 100, 100}, true
		}
		return quota{"lambda control calls", 15, 15}, operation != "Invoke"
	case "CloudFormation":
		// AWS publishes no figures; 5 a second is reported for DescribeStacks.
		return quota{"cloudformation " + operation, 10, 5}, true
	}
	return quota{}, false
}

// limits holds a run's rate limiters, one for each quota in each region.
type limits struct{ queues sync.Map }

// install adds a step below the SDK's retry loop, so that it sees each attempt.
func (l *limits) install(stack *middleware.Stack) error {
	step := middleware.FinalizeMiddlewareFunc("firstgo", l.attempt)
	if _, retries := stack.Finalize.Get("Retry"); !retries {
		return nil // presigning sends nothing
	}
	return stack.Finalize.Insert(step, "Retry", middleware.After)
}

func (l *limits) attempt(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
	service, operation := awsmiddleware.GetServiceID(ctx), awsmiddleware.GetOperationName(ctx)
	if q, limited := quotaOf(service, operation); limited {
		// A little under the quota, since requests do not arrive as evenly as they leave.
		line, _ := l.queues.LoadOrStore(awsmiddleware.GetRegion(ctx)+" "+q.name, &queue{
			limiter: rate.NewLimiter(rate.Limit(q.perSecond*0.95), q.burst*9/10), scarce: scarce[operation],
		})
		if err := line.(*queue).pass(ctx); err != nil {
			return middleware.FinalizeOutput{}, middleware.Metadata{}, err
		}
	}
	started := time.Now()
	out, metadata, err := next.HandleFinalize(ctx, in)
	if err == nil {
		report.Debug(ctx, "%s %s: ok in %s", service, operation, time.Since(started).Round(time.Millisecond))
		return out, metadata, nil
	}
	report.Debug(ctx, "%s %s: %s", service, operation, Message(err))
	if (tokenless[service+"."+operation] || ctx.Value(onceKey{}) != nil) && !Throttled(err) {
		return out, metadata, unrepeatable{err}
	}
	if Stalled(err) {
		report.Warn(ctx, "%s %s %s", service, operation, Message(err))
	}
	return out, metadata, err
}
