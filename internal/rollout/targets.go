package rollout

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/firstgo-dev/firstgo/internal/wait"
)

// proveTargets returns the names of the containers that a load balancer finds healthy.
func (f *follower) proveTargets(ctx context.Context, tasks []types.Task) (checked []string, err error) {
	for _, lattice := range primaryOf(f.service).VpcLatticeConfigurations {
		f.gap("health in the VPC Lattice target group %s is not read", Short(aws.ToString(lattice.TargetGroupArn)))
	}
	for _, balancer := range f.service.LoadBalancers {
		if balancer.TargetGroupArn == nil {
			f.gap("health behind the Classic Load Balancer %s is not read", aws.ToString(balancer.LoadBalancerName))
			continue
		}
		targets, err := f.targets(ctx, balancer)
		if err != nil {
			return nil, err
		}
		if gap := f.denied[readingTargets]; gap != "" {
			f.gap("%s", gap)
			continue
		}
		group, healthy, unjudged := targetGroupName(*balancer.TargetGroupArn), 0, 0
		for _, task := range tasks {
			take := func(states ...elbtypes.TargetHealthStateEnum) (elbtypes.TargetHealthDescription, bool) {
				at := slices.IndexFunc(targets, func(t elbtypes.TargetHealthDescription) bool {
					return slices.Contains(states, t.TargetHealth.State) && serves(task, balancer, *t.Target)
				})
				if at < 0 {
					return elbtypes.TargetHealthDescription{}, false
				}
				taken := targets[at]
				targets = slices.Delete(targets, at, at+1)
				return taken, true
			}
			if _, found := take(elbtypes.TargetHealthStateEnumHealthy); found {
				healthy++
			} else if target, found := take(elbtypes.TargetHealthStateEnumUnused, elbtypes.TargetHealthStateEnumUnavailable); found {
				unjudged++
				f.gap("target group %s does not check a task: %s", group, describeHealth(target))
			}
		}
		if healthy+unjudged < len(tasks) {
			return nil, wait.NotYet("%d of %d targets healthy in %s", healthy, len(tasks), group)
		}
		if unjudged == 0 {
			checked = append(checked, aws.ToString(balancer.ContainerName))
			f.observe("%d of %d targets are healthy in %s", healthy, len(tasks), group)
		}
	}
	return checked, nil
}

// targets reads a balancer's target group, and the one that blue/green deployments swap it with.
func (f *follower) targets(ctx context.Context, balancer types.LoadBalancer) ([]elbtypes.TargetHealthDescription, error) {
	cfg, err := f.AWS.Config(ctx)
	if err != nil || f.denied[readingTargets] != "" {
		return nil, err
	}
	groups := []*string{balancer.TargetGroupArn}
	if advanced := balancer.AdvancedConfiguration; advanced != nil && advanced.AlternateTargetGroupArn != nil {
		groups = append(groups, advanced.AlternateTargetGroupArn)
	}
	var targets []elbtypes.TargetHealthDescription
	for _, group := range groups {
		out, err := elb.NewFromConfig(cfg).DescribeTargetHealth(ctx, &elb.DescribeTargetHealthInput{TargetGroupArn: group})
		if err != nil {
			return nil, f.unlessDenied(readingTargets, err)
		}
		targets = append(targets, out.TargetHealthDescriptions...)
	}
	return slices.DeleteFunc(targets, func(t elbtypes.TargetHealthDescription) bool { return t.Target == nil || t.TargetHealth == nil }), nil
}

// serves reports whether target stands for task: by address if the task has its own, or else by its port on the host.
func serves(task types.Task, balancer types.LoadBalancer, target elbtypes.TargetDescription) bool {
	container, port := containerOf(task, aws.ToString(balancer.ContainerName)), aws.ToInt32(balancer.ContainerPort)
	var addresses []string
	for _, network := range container.NetworkInterfaces {
		addresses = append(addresses, aws.ToString(network.PrivateIpv4Address), aws.ToString(network.Ipv6Address))
	}
	for _, attachment := range task.Attachments {
		for _, detail := range attachment.Details {
			if name := aws.ToString(detail.Name); name == "privateIPv4Address" || name == "ipv6Address" {
				addresses = append(addresses, aws.ToString(detail.Value))
			}
		}
	}
	if len(addresses) > 0 {
		return slices.Contains(addresses, aws.ToString(target.Id)) && aws.ToInt32(target.Port) == port
	}
	for _, binding := range container.NetworkBindings {
		if aws.ToInt32(binding.ContainerPort) == port {
			port = aws.ToInt32(binding.HostPort)
			break
		}
	}
	return aws.ToInt32(target.Port) == port
}

// unhealthyTarget returns what a load balancer holds against any one target, or "".
func (f *follower) unhealthyTarget(ctx context.Context) string {
	for _, balancer := range f.service.LoadBalancers {
		if balancer.TargetGroupArn == nil {
			continue
		}
		targets, _ := f.targets(ctx, balancer) // only detail
		for _, target := range targets {
			if target.TargetHealth.State == elbtypes.TargetHealthStateEnumUnhealthy {
				return fmt.Sprintf("target group %s: %s", targetGroupName(*balancer.TargetGroupArn), describeHealth(target))
			}
		}
	}
	return ""
}

func describeHealth(target elbtypes.TargetHealthDescription) string {
	health := target.TargetHealth
	return strings.TrimSpace(fmt.Sprintf("%s (%s) %s", health.State, health.Reason, aws.ToString(health.Description)))
}

func targetGroupName(arn string) string {
	if parts := strings.Split(arn, "/"); len(parts) == 3 {
		return parts[1]
	}
	return arn
}
