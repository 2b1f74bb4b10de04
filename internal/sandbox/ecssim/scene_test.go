package ecssim_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/aws/smithy-go"

	"github.com/firstgo-dev/firstgo/internal/sandbox"
	"github.com/firstgo-dev/firstgo/internal/sandbox/ecssim"
	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
)

var (
	oldDigest = "sha256:" + strings.Repeat("a", 64)
	newDigest = "sha256:" + strings.Repeat("b", 64)
	oldImage  = "example.com/api@" + oldDigest
	newImage  = "example.com/api@" + newDigest
	network   = &types.NetworkConfiguration{AwsvpcConfiguration: &types.AwsVpcConfiguration{Subnets: []string{"subnet-1"}}}
)

// scene is a sandbox with the default cluster and the log group /api, on a fake clock.
type scene struct {
	*testing.T
	box  *sandbox.Sandbox
	ecs  *ecs.Client
	logs *cloudwatchlogs.Client
}

func play(t *testing.T, test func(s scene)) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, sim.Options{})
		s.furnish()
		test(s)
	})
}

func open(t *testing.T, options sim.Options) scene {
	box := sandbox.Start(t, options)
	return scene{t, box, ecs.NewFromConfig(box.Admin()), cloudwatchlogs.NewFromConfig(box.Admin())}
}

func (s scene) furnish() {
	must(s.ecs.CreateCluster(s.Context(), &ecs.CreateClusterInput{}))
	must(s.logs.CreateLogGroup(s.Context(), &cloudwatchlogs.CreateLogGroupInput{LogGroupName: new("/api")}))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s scene) refused(err error, code, words string) {
	s.Helper()
	refusal, ok := errors.AsType[smithy.APIError](err)
	if !ok || refusal.ErrorCode() != code || !strings.Contains(refusal.ErrorMessage(), words) {
		s.Errorf("got %v, want %s with %q", err, code, words)
	}
}

// definition takes variables as NAME=value, without the FIRSTGO_SIM_ in front.
func definition(image string, behaviour ...string) *ecs.RegisterTaskDefinitionInput {
	app := types.ContainerDefinition{
		Name: new("app"), Image: &image, PortMappings: []types.PortMapping{{ContainerPort: new(int32(80))}},
		HealthCheck: &types.HealthCheck{Command: []string{"CMD", "true"}},
		LogConfiguration: &types.LogConfiguration{
			LogDriver: types.LogDriverAwslogs,
			Options:   map[string]string{"awslogs-group": "/api", "awslogs-region": sim.DefaultRegion, "awslogs-stream-prefix": "web"},
		},
	}
	for _, pair := range behaviour {
		name, value, _ := strings.Cut(pair, "=")
		app.Environment = append(app.Environment, types.KeyValuePair{Name: new("FIRSTGO_SIM_" + name), Value: &value})
	}
	return &ecs.RegisterTaskDefinitionInput{
		Family: new("api"), Cpu: new("256"), Memory: new("512"), NetworkMode: types.NetworkModeAwsvpc, ExecutionRoleArn: new("execution"),
		RequiresCompatibilities: []types.Compatibility{types.CompatibilityFargate}, ContainerDefinitions: []types.ContainerDefinition{app},
	}
}

func (s scene) register(in *ecs.RegisterTaskDefinitionInput) *string {
	return must(s.ecs.RegisterTaskDefinition(s.Context(), in)).TaskDefinition.TaskDefinitionArn
}

func creation(count int32, rollout *types.DeploymentConfiguration) *ecs.CreateServiceInput {
	return &ecs.CreateServiceInput{
		ServiceName: new("api"), TaskDefinition: new("api"), DesiredCount: &count,
		LaunchType: types.LaunchTypeFargate, NetworkConfiguration: network, DeploymentConfiguration: rollout,
	}
}

func breaker(rollBack bool) *types.DeploymentConfiguration {
	return &types.DeploymentConfiguration{DeploymentCircuitBreaker: &types.DeploymentCircuitBreaker{Enable: true, Rollback: rollBack}}
}

// serve leaves the service steady on the old image.
func (s scene) serve(in *ecs.CreateServiceInput) {
	s.register(definition(oldImage))
	must(s.ecs.CreateService(s.Context(), in))
	time.Sleep(time.Hour)
}

// deploy returns the new deployment's id.
func (s scene) deploy(in *ecs.RegisterTaskDefinitionInput) string {
	return *must(s.ecs.UpdateService(s.Context(), &ecs.UpdateServiceInput{Service: new("api"), TaskDefinition: s.register(in)})).Service.Deployments[0].Id
}

func (s scene) service() types.Service {
	return must(s.ecs.DescribeServices(s.Context(), &ecs.DescribeServicesInput{Services: []string{"api"}})).Services[0]
}

func (s scene) newestRecord() types.ServiceDeploymentBrief {
	return must(s.ecs.ListServiceDeployments(s.Context(), &ecs.ListServiceDeploymentsInput{Service: new("api")})).ServiceDeployments[0]
}

func (s scene) tasks(status types.DesiredStatus) []types.Task {
	arns := must(s.ecs.ListTasks(s.Context(), &ecs.ListTasksInput{DesiredStatus: status})).TaskArns
	if len(arns) == 0 {
		return nil
	}
	return must(s.ecs.DescribeTasks(s.Context(), &ecs.DescribeTasksInput{Tasks: arns})).Tasks
}

func (s scene) output(task types.Task) (text string) {
	id := (*task.TaskArn)[strings.LastIndex(*task.TaskArn, "/")+1:]
	out, err := s.logs.GetLogEvents(s.Context(), &cloudwatchlogs.GetLogEventsInput{LogGroupName: new("/api"), LogStreamName: new("web/app/" + id)})
	if err != nil {
		return ""
	}
	for _, event := range out.Events {
		text += *event.Message + "\n"
	}
	return text
}

func (s scene) truth() (truth ecssim.Truth) {
	s.box.With(func(scope sim.Scope) { truth = ecssim.Inspect(scope, "default", "api") })
	return truth
}

func (s scene) runs(count int, digest string) {
	s.Helper()
	if truth := s.truth(); len(truth.Running) != count || strings.Join(truth.Digests("app"), " ") != digest {
		s.Errorf("got %+v, want %d tasks of %s", truth, count, digest)
	}
}
