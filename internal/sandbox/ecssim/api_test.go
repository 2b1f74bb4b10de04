package ecssim_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	scaling "github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/firstgo-dev/firstgo/internal/sandbox/ecssim"
	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
)

func TestATaskDefinitionComesBackWithDefaults(t *testing.T) {
	play(t, func(s scene) {
		in := definition(oldImage)
		in.Cpu, in.Memory, in.Tags = new(".5 vCPU"), new("1GB"), []types.Tag{{Key: new("team"), Value: new("a")}}
		s.register(in)
		ask := &ecs.DescribeTaskDefinitionInput{TaskDefinition: new("api")}
		out := must(s.ecs.DescribeTaskDefinition(s.Context(), ask))
		d, app := out.TaskDefinition, out.TaskDefinition.ContainerDefinitions[0]
		got := fmt.Sprintln(*d.Cpu, *d.Memory, *d.ExecutionRoleArn, d.Compatibilities, *app.Essential, *app.PortMappings[0].HostPort, app.PortMappings[0].Protocol, *app.HealthCheck.Retries, len(out.Tags))
		if want := "512 1024 arn:aws:iam::123456789012:role/execution [EC2 FARGATE] true 80 tcp 3 0\n"; got != want {
			s.Errorf("got %swant %s", got, want)
		}
		ask.Include = []types.TaskDefinitionField{"TAGS"}
		if len(must(s.ecs.DescribeTaskDefinition(s.Context(), ask)).Tags) != 1 {
			s.Error("the tags are missing")
		}
	})
}

func TestBadTaskDefinitionsAreRefused(t *testing.T) {
	type input = ecs.RegisterTaskDefinitionInput
	play(t, func(s scene) {
		for want, spoil := range map[string]func(*input){
			"No Fargate configuration": func(in *input) { in.Memory = new("4096") },
			"Invalid 'cpu'":            func(in *input) { in.Cpu = new("lots") },
			"only supports network":    func(in *input) { in.NetworkMode = "bridge" },
			"execution role":           func(in *input) { in.ExecutionRoleArn = nil },
			"Tags can not be empty":    func(in *input) { in.Tags = []types.Tag{} },
			"any essential container":  func(in *input) { in.ContainerDefinitions[0].Essential = new(false) },
			"ports in port mappings":   func(in *input) { in.ContainerDefinitions[0].PortMappings[0].HostPort = new(int32(81)) },
			"Duplicate container":      func(in *input) { in.ContainerDefinitions = slices.Repeat(in.ContainerDefinitions, 2) },
		} {
			in := definition(oldImage)
			spoil(in)
			_, err := s.ecs.RegisterTaskDefinition(s.Context(), in)
			s.refused(err, "ClientException", want)
		}
	})
}

func TestAServiceIsCreatedOnceAndItsNameIsHeldWhileItDrains(t *testing.T) {
	play(t, func(s scene) {
		in := creation(1, nil)
		in.ClientToken = new("first")
		s.serve(in)
		must(s.ecs.CreateService(s.Context(), in))
		in.ClientToken = new("second")
		_, err := s.ecs.CreateService(s.Context(), in)
		s.refused(err, "InvalidParameterException", "not idempotent")

		must(s.ecs.DeleteService(s.Context(), &ecs.DeleteServiceInput{Service: new("api"), Force: new(true)}))
		_, err = s.ecs.CreateService(s.Context(), in)
		s.refused(err, "InvalidParameterException", "Draining")
		time.Sleep(5 * time.Second)
		if s.runs(0, ""); *s.service().Status != "INACTIVE" {
			s.Error(*s.service().Status)
		}
		_, err = s.ecs.UpdateService(s.Context(), &ecs.UpdateServiceInput{Service: new("api")})
		s.refused(err, "ServiceNotActiveException", "")
		must(s.ecs.CreateService(s.Context(), in))
		time.Sleep(5 * time.Second)
		s.runs(1, oldDigest)
	})
}

func TestOnlySomeUpdatesStartADeployment(t *testing.T) {
	play(t, func(s scene) {
		s.serve(creation(1, nil))
		elsewhere := &types.NetworkConfiguration{AwsvpcConfiguration: &types.AwsVpcConfiguration{Subnets: []string{"subnet-2"}}}
		for i, c := range []struct {
			in   ecs.UpdateServiceInput
			want int
		}{
			{ecs.UpdateServiceInput{DesiredCount: new(int32(2)), DeploymentConfiguration: breaker(true)}, 1},
			{ecs.UpdateServiceInput{TaskDefinition: new("api:1"), NetworkConfiguration: network, LoadBalancers: []types.LoadBalancer{}}, 1},
			{ecs.UpdateServiceInput{ForceNewDeployment: true}, 2},
			{ecs.UpdateServiceInput{NetworkConfiguration: elsewhere}, 3},
		} {
			c.in.Service = new("api")
			if must(s.ecs.UpdateService(s.Context(), &c.in)); s.truth().Deployments != c.want {
				s.Errorf("update %d: %d deployments, want %d", i, s.truth().Deployments, c.want)
			}
		}
		must(s.ecs.DeregisterTaskDefinition(s.Context(), &ecs.DeregisterTaskDefinitionInput{TaskDefinition: new("api:1")}))
		_, err := s.ecs.UpdateService(s.Context(), &ecs.UpdateServiceInput{Service: new("api"), TaskDefinition: new("api:1")})
		s.refused(err, "ClientException", "inactive")
	})
}

func TestAnotherControllerOwnsTheTaskDefinition(t *testing.T) {
	play(t, func(s scene) {
		in := creation(1, nil)
		in.DeploymentController = &types.DeploymentController{Type: "CODE_DEPLOY"}
		s.serve(in)
		_, err := s.ecs.UpdateService(s.Context(), &ecs.UpdateServiceInput{Service: new("api"), TaskDefinition: s.register(definition(newImage))})
		s.refused(err, "InvalidParameterException", "CODE_DEPLOY")
		s.runs(1, oldDigest)
	})
}

func TestLaggingReadsSeeThePast(t *testing.T) {
	play(t, func(s scene) {
		s.box.Inject(sim.Fault{Action: "ecs:Describe*", Times: sim.Always, Lag: 3 * time.Second})
		user := ecs.NewFromConfig(s.box.Config())
		describe := func() *ecs.DescribeServicesOutput {
			return must(user.DescribeServices(s.Context(), &ecs.DescribeServicesInput{Services: []string{"api"}}))
		}
		s.register(definition(oldImage))
		must(user.CreateService(s.Context(), creation(1, nil)))
		if out := describe(); len(out.Services) != 0 || *out.Failures[0].Reason != "MISSING" {
			s.Errorf("after creation: %+v", out)
		}
		time.Sleep(time.Minute)
		id := s.deploy(definition(newImage))
		time.Sleep(2 * time.Second)
		if got := describe().Services[0].Deployments; len(got) != 1 || *got[0].Id == id || got[0].RolloutState != "COMPLETED" {
			s.Errorf("after an update: %+v", got)
		}
		if out := must(user.DescribeTasks(s.Context(), &ecs.DescribeTasksInput{Tasks: []string{*s.tasks("")[0].TaskArn}})); len(out.Failures) != 1 {
			s.Error("a new task is not MISSING")
		}
		if time.Sleep(2 * time.Second); *describe().Services[0].Deployments[0].Id != id {
			s.Error("the lag does not end")
		}
	})
}

func TestBatchesAndPagesAreLimited(t *testing.T) {
	play(t, func(s scene) {
		s.serve(creation(230, nil))
		var sizes []int
		var arns []string
		for pages := ecs.NewListTasksPaginator(s.ecs, &ecs.ListTasksInput{ServiceName: new("api")}); pages.HasMorePages(); {
			page := must(pages.NextPage(s.Context())).TaskArns
			sizes, arns = append(sizes, len(page)), append(arns, page...)
		}
		if !slices.Equal(sizes, []int{100, 100, 30}) || len(slices.Compact(arns)) != 230 {
			s.Errorf("pages of %v", sizes)
		}
		_, err := s.ecs.DescribeTasks(s.Context(), &ecs.DescribeTasksInput{Tasks: arns[:101]})
		s.refused(err, "InvalidParameterException", "at most 100")
		_, err = s.ecs.DescribeServices(s.Context(), &ecs.DescribeServicesInput{Services: arns[:11]})
		s.refused(err, "InvalidParameterException", "at most 10")
		_, err = s.ecs.ListTasks(s.Context(), &ecs.ListTasksInput{ServiceName: new("api"), StartedBy: new("x")})
		s.refused(err, "InvalidParameterException", "startedBy")
	})
}

func TestAOneOffTaskRunsOnceForItsToken(t *testing.T) {
	play(t, func(s scene) {
		in := &ecs.RunTaskInput{
			TaskDefinition: s.register(definition(oldImage, "RUN_EXIT=3", "RUN_LOG=one\ntwo", "RUN_TIME=10s")),
			LaunchType:     "FARGATE", NetworkConfiguration: network, ClientToken: new("once"),
		}
		if first, again := must(s.ecs.RunTask(s.Context(), in)), must(s.ecs.RunTask(s.Context(), in)); *first.Tasks[0].TaskArn != *again.Tasks[0].TaskArn {
			s.Error("the same token started another task")
		}
		in.StartedBy = new("me")
		_, err := s.ecs.RunTask(s.Context(), in)
		s.refused(err, "ConflictException", "")

		time.Sleep(7 * time.Second)
		if task := s.tasks("")[0]; s.output(task) != "one\n" || task.Containers[0].ExitCode != nil {
			s.Errorf("midway: %q", s.output(task))
		}
		time.Sleep(7 * time.Second)
		if task := s.tasks("STOPPED")[0]; s.output(task) != "one\ntwo\n" || *task.Containers[0].ExitCode != 3 || *task.LastStatus != "STOPPED" {
			s.Errorf("at the end: %q, %s", s.output(task), *task.LastStatus)
		}

		in.ClientToken = nil
		arn := must(s.ecs.RunTask(s.Context(), in)).Tasks[0].TaskArn
		time.Sleep(time.Second)
		must(s.ecs.StopTask(s.Context(), &ecs.StopTaskInput{Task: arn}))
		time.Sleep(time.Second)
		if task := must(s.ecs.DescribeTasks(s.Context(), &ecs.DescribeTasksInput{Tasks: []string{*arn}})).Tasks[0]; task.StopCode != "UserInitiated" || *task.Containers[0].ExitCode != 143 {
			s.Errorf("stopped: %s", task.StopCode)
		}

		in.ClientToken, in.TaskDefinition = nil, s.register(definition(oldImage, "UNPLACEABLE=RESOURCE:MEMORY"))
		if out := must(s.ecs.RunTask(s.Context(), in)); len(out.Tasks) != 0 || *out.Failures[0].Reason != "RESOURCE:MEMORY" {
			s.Errorf("unplaceable: %+v", out)
		}
		s.box.With(func(scope sim.Scope) {
			if count := ecssim.OneOffTasks(scope, "default"); count != 2 {
				s.Errorf("%d tasks were started", count)
			}
		})
	})
}

func TestAScalableTargetBoundsTheCount(t *testing.T) {
	play(t, func(s scene) {
		s.serve(creation(1, nil))
		client := scaling.NewFromConfig(s.box.Admin())
		must(client.RegisterScalableTarget(s.Context(), &scaling.RegisterScalableTargetInput{
			ServiceNamespace: "ecs", ScalableDimension: "ecs:service:DesiredCount", ResourceId: new("service/default/api"),
			MinCapacity: new(int32(3)), MaxCapacity: new(int32(9)),
		}))
		time.Sleep(5 * time.Second)
		s.runs(3, oldDigest)
		for id, want := range map[string]int{"service/default/api": 1, "service/default/other": 0} {
			out := must(client.DescribeScalableTargets(s.Context(), &scaling.DescribeScalableTargetsInput{ServiceNamespace: "ecs", ResourceIds: []string{id}}))
			if len(out.ScalableTargets) != want {
				s.Errorf("%s has %d targets", id, len(out.ScalableTargets))
			}
		}
	})
}

func TestARehearsalIsGivenWhatAnAccountWouldHave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var made []string
		s := open(t, sim.Options{Provide: func(what string) { made = append(made, what) }})
		s.serve(creation(1, nil))
		if s.runs(1, oldDigest); strings.Join(made, ", ") != "the ECS cluster default, the log group /api" {
			s.Error(made)
		}
	})
}

func TestTagsAreMergedAndRemoved(t *testing.T) {
	play(t, func(s scene) {
		tag := func(key, value string) types.Tag { return types.Tag{Key: &key, Value: &value} }
		in := creation(0, nil)
		in.Tags = []types.Tag{tag("a", "1"), tag("b", "1"), tag("c", "1")}
		s.serve(in)
		arn := &must(s.ecs.ListServices(s.Context(), &ecs.ListServicesInput{})).ServiceArns[0]
		must(s.ecs.TagResource(s.Context(), &ecs.TagResourceInput{ResourceArn: arn, Tags: []types.Tag{tag("b", "2")}}))
		must(s.ecs.UntagResource(s.Context(), &ecs.UntagResourceInput{ResourceArn: arn, TagKeys: []string{"c"}}))
		_, err := s.ecs.TagResource(s.Context(), &ecs.TagResourceInput{ResourceArn: arn, Tags: []types.Tag{tag("aws:x", "")}})
		s.refused(err, "InvalidParameterException", "reserved")
		got := ""
		for _, found := range must(s.ecs.DescribeServices(s.Context(), &ecs.DescribeServicesInput{Services: []string{*arn}, Include: []types.ServiceField{"TAGS"}})).Services[0].Tags {
			got += *found.Key + *found.Value
		}
		if got != "a1b2" || len(s.service().Tags) != 0 {
			s.Errorf("tags %s, and %d unasked", got, len(s.service().Tags))
		}
	})
}

func TestAnAwaitedContainerExitsAndMustSucceed(t *testing.T) {
	for code, want := range map[string]int{"": 1, "1": 0} {
		play(t, func(s scene) {
			in := definition(oldImage)
			in.ContainerDefinitions[0].DependsOn = []types.ContainerDependency{{ContainerName: new("setup"), Condition: "SUCCESS"}}
			in.ContainerDefinitions = append(in.ContainerDefinitions, types.ContainerDefinition{
				Name: new("setup"), Image: new("busybox"), Essential: new(false),
				Environment: []types.KeyValuePair{{Name: new("FIRSTGO_SIM_EXIT"), Value: &code}},
			})
			s.register(in)
			must(s.ecs.CreateService(s.Context(), creation(1, breaker(false))))
			time.Sleep(time.Minute)
			tasks := s.tasks("")
			if len(tasks) != want || want == 1 && *tasks[0].Containers[1].LastStatus != "STOPPED" || want == 0 && s.tasks("STOPPED")[0].StopCode != "TaskFailedToStart" {
				s.Errorf("exit %q: %d tasks", code, len(tasks))
			}
		})
	}
}
