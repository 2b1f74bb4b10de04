package cloud

import "golang.org/x/time/rate"

// quota is one of AWS's token buckets, which several operations may share.
type quota struct {
	name      string
	burst     int
	perSecond rate.Limit
	// upTo is set where perSecond is only a careful guess, and bounds what a wide run tries.
	upTo rate.Limit
	// scarce marks a quota that bounds a wide run, and so goes by Urgency. None is
	// polled, since an urgent poll would crowd out the calls that start other units.
	scarce bool
}

func quotaOf(service, operation string) (quota, bool) {
	switch service {
	case "ECS":
		switch operation {
		case "RegisterTaskDefinition", "DeregisterTaskDefinition":
			return quota{name: "ecs task definition writes", burst: 20, perSecond: 1, scarce: true}, true
		case "DescribeTaskDefinition":
			return quota{name: "ecs task definition reads", burst: 50, perSecond: 20}, true
		case "CreateService", "UpdateService", "DeleteService":
			return quota{name: "ecs service writes", burst: 50, perSecond: 5}, true
		case "DescribeServices", "ListServices":
			return quota{name: "ecs service reads", burst: 100, perSecond: 20}, true
		case "DescribeTasks", "ListTasks":
			return quota{name: "ecs task reads", burst: 100, perSecond: 20}, true
		case "DescribeServiceDeployments", "ListServiceDeployments":
			return quota{name: "ecs deployment reads", burst: 50, perSecond: 20}, true
		case "RunTask", "StopTask":
			return quota{name: "ecs task writes", burst: 100, perSecond: 40}, true
		}
	case "ECR":
		return quota{name: "ecr PutImage", burst: 10, perSecond: 10}, operation == "PutImage"
	case "Lambda":
		if operation == "GetFunction" {
			return quota{name: "lambda GetFunction", burst: 100, perSecond: 100}, true
		}
		return quota{name: "lambda control calls", burst: 15, perSecond: 15}, operation != "Invoke"
	case "CloudFormation":
		// AWS publishes no figures. Users report one for DescribeStacks, and the rest start from that.
		if operation == "DescribeStacks" {
			return quota{name: "cloudformation DescribeStacks", burst: 10, perSecond: 5, scarce: true}, true
		}
		return quota{name: "cloudformation " + operation, burst: 10, perSecond: 5, upTo: 25}, true
	}
	return quota{}, false
}
