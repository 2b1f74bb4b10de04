package rollout

import (
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
)

// A task that ran longer than longestDoubt before it failed casts no doubt on how the others start.
const longestDoubt = 2 * time.Minute

// uptime is the least that a running task can have been up for.
func (f *follower) uptime(task types.Task) time.Duration {
	var up time.Duration
	if task.StartedAt != nil {
		up = f.read.at.Sub(*task.StartedAt)
	}
	if first, seen := f.firstUp[aws.ToString(task.TaskArn)]; seen {
		up = max(up, f.readAt.Sub(first))
	}
	return max(up, 0)
}

// doubt is how long the longest-lived failed task ran. A younger one may be about to go the same way.
func (f *follower) doubt() (longest time.Duration) {
	for _, task := range f.failed {
		if lived := stopTime(task).Sub(aws.ToTime(task.StartedAt)); task.StartedAt != nil && lived <= longestDoubt {
			longest = max(longest, lived)
		}
	}
	return longest
}

// crashLooping reports whether too many tasks have failed, and their replacements have not made up for it.
func (f *follower) crashLooping() bool {
	if len(f.failed) < tolerance(f.service) {
		return false
	}
	survivors := 0
	for _, task := range f.read.tasks {
		_, failed := f.failed[aws.ToString(task.TaskArn)]
		if f.owns(task) && isUp(task) && !failed && task.HealthStatus != types.HealthStatusUnhealthy && f.uptime(task) > f.doubt()+pollPause {
			survivors++
		}
	}
	return survivors < int(f.service.DesiredCount)
}

// tolerance is the number of failed tasks that make a loop: in a small service,
// more than one whole wave. A service that sets its own threshold is given that.
func tolerance(service *types.Service) int {
	desired := int(service.DesiredCount)
	limit := max(3, min(desired+1, max(10, desired/2)))
	if config := service.DeploymentConfiguration; config != nil && config.DeploymentCircuitBreaker != nil {
		if own := config.DeploymentCircuitBreaker.ThresholdConfiguration; own != nil && config.DeploymentCircuitBreaker.Enable {
			if own.Type == types.ThresholdTypeCount {
				return max(limit, int(own.Value))
			}
			return max(limit, desired*int(own.Value)/100)
		}
	}
	return limit
}

// stuck returns the service event that says why tasks cannot be started, once
// that has lasted too long. ECS does not repeat such an event, so it is timed, not counted.
func (f *follower) stuck(ours *types.Deployment) string {
	event := f.obstacle(ours)
	if event == "" {
		f.stuckSince = time.Time{}
	} else if f.stuckSince.IsZero() {
		f.stuckSince = time.Now()
	} else if time.Since(f.stuckSince) >= f.patience {
		return event
	}
	return ""
}

func (f *follower) obstacle(ours *types.Deployment) string {
	if ours.PendingCount > 0 || ours.RunningCount >= f.service.DesiredCount {
		return ""
	}
	event, found := placementEvent(f.service, f.since)
	if !found {
		return ""
	}
	for _, task := range f.read.tasks {
		makingRoom := stopping(task) && !Gone(task)
		if makingRoom || f.owns(task) && aws.ToTime(task.CreatedAt).After(aws.ToTime(event.CreatedAt)) {
			return ""
		}
	}
	return aws.ToString(event.Message)
}

func placementEvent(service *types.Service, since time.Time) (types.ServiceEvent, bool) {
	for _, event := range eventsSince(service, since) {
		for _, phrase := range []string{"unable to place a task", "failed to launch a task", "unable to stop or start tasks"} {
			if strings.Contains(aws.ToString(event.Message), phrase) {
				return event, true
			}
		}
	}
	return types.ServiceEvent{}, false
}
