package ecssim_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
)

func TestARolloutReplacesEveryTaskInAFewSeconds(t *testing.T) {
	play(t, func(s scene) {
		s.serve(creation(3, nil))
		id := s.deploy(definition(newImage))
		time.Sleep(time.Second)
		if got := s.service(); len(got.Deployments) != 2 || got.RunningCount != 6 || got.Deployments[0].RolloutState != "IN_PROGRESS" {
			s.Errorf("midway: %d deployments, %d tasks", len(got.Deployments), got.RunningCount)
		}
		time.Sleep(2 * time.Second)
		got := s.service()
		if len(got.Deployments) != 1 || got.Deployments[0].RolloutState != "COMPLETED" || s.newestRecord().Status != "SUCCESSFUL" {
			s.Errorf("at the end: %+v", got.Deployments)
		}
		if !strings.Contains(*got.Events[0].Message, "steady state") {
			s.Errorf("newest event: %s", *got.Events[0].Message)
		}
		s.runs(3, newDigest)
		for _, task := range s.tasks("") {
			if *task.StartedBy != id || *task.Containers[0].ImageDigest != newDigest || task.HealthStatus != "HEALTHY" {
				s.Errorf("task by %s runs %s, %s", *task.StartedBy, *task.Containers[0].ImageDigest, task.HealthStatus)
			}
		}
		if len(s.tasks("STOPPED")) != 3 {
			s.Error("the old tasks are not listed as stopped")
		}
		if time.Sleep(time.Hour); len(s.tasks("STOPPED")) != 0 {
			s.Error("stopped tasks outlive their hour")
		}
	})
}

func TestARolloutKeepsWithinItsPercentages(t *testing.T) {
	for _, bounds := range [][3]int32{{4, 50, 100}, {4, 100, 125}, {1, 0, 100}, {7, 60, 130}, {10, 100, 200}} {
		count, least, most := bounds[0], bounds[1], bounds[2]
		play(t, func(s scene) {
			s.serve(creation(count, &types.DeploymentConfiguration{MinimumHealthyPercent: &least, MaximumPercent: &most}))
			s.deploy(definition(newImage))
			for i := 0; i < 100 && !s.truth().Steady; i++ {
				time.Sleep(200 * time.Millisecond)
				if got := s.service(); got.RunningCount*100 < count*least || (got.RunningCount+got.PendingCount)*100 > count*most {
					s.Errorf("%v: %d running, %d pending", bounds, got.RunningCount, got.PendingCount)
				}
			}
			s.runs(int(count), newDigest)
		})
	}
}

func TestPercentagesThatLeaveNoRoomBlockARollout(t *testing.T) {
	play(t, func(s scene) {
		s.serve(creation(1, &types.DeploymentConfiguration{MaximumPercent: new(int32(150))}))
		s.deploy(definition(newImage))
		time.Sleep(time.Minute)
		s.runs(1, oldDigest)
		if event := *s.service().Events[0].Message; !strings.Contains(event, "unable to stop or start tasks") {
			s.Error(event)
		}
	})
}

func TestTheBreakerRollsBackEachKindOfFailure(t *testing.T) {
	edited := func(edit func(*types.ContainerDefinition)) *ecs.RegisterTaskDefinitionInput {
		in := definition(newImage)
		edit(&in.ContainerDefinitions[0])
		return in
	}
	secret := func(from string) *ecs.RegisterTaskDefinitionInput {
		return edited(func(c *types.ContainerDefinition) { c.Secrets = []types.Secret{{Name: new("KEY"), ValueFrom: &from}} })
	}
	for want, in := range map[string]*ecs.RegisterTaskDefinitionInput{
		"EssentialContainerExited 3 Essential container in task exited: boom": definition(newImage, "EXIT=3", "LOG=boom"),
		"panic: DATABASE_URL is not set":                                      definition(newImage, "NEEDS=DATABASE_URL"),
		"Task failed container health checks":                                 definition(newImage, "UNHEALTHY=container"),
		"unable to place a task. Reason: no capacity":                         definition(newImage, "UNPLACEABLE=no capacity"),
		"FIRSTGO_SIM_EXITT is not a variable":                                 definition(newImage, "EXITT=1"),
		"invalid ssm parameters: /absent":                                     secret("/absent"),
		"can't find the specified secret":                                     secret("arn:aws:secretsmanager:us-east-1:123456789012:secret:absent:key::"),
		"log group does not exist":                                            edited(func(c *types.ContainerDefinition) { c.LogConfiguration.Options["awslogs-group"] = "/absent" }),
	} {
		play(t, func(s scene) {
			s.serve(creation(2, breaker(true)))
			old := *s.service().Deployments[0].Id
			s.deploy(in)
			time.Sleep(15 * time.Second)
			got, seen := s.service(), ""
			if len(got.Deployments) != 1 || *got.Deployments[0].Id != old || got.Deployments[0].RolloutState != "COMPLETED" ||
				!strings.HasSuffix(*got.TaskDefinition, "api:1") || s.newestRecord().Status != "ROLLBACK_SUCCESSFUL" {
				s.Errorf("%s: no rollback: %s", want, s.newestRecord().Status)
			}
			for _, task := range s.tasks("STOPPED") {
				seen += fmt.Sprintln(task.StopCode, aws.ToInt32(task.Containers[0].ExitCode), *task.StoppedReason+":", s.output(task))
			}
			for _, event := range got.Events {
				seen += *event.Message + "\n"
			}
			if !strings.Contains(seen, want) {
				s.Errorf("no %q in:\n%s", want, seen)
			}
			s.runs(2, oldDigest)
		})
	}
}

func TestWithoutARollbackAFailedDeploymentStaysPrimary(t *testing.T) {
	for _, c := range []struct {
		rollout   *types.DeploymentConfiguration
		behaviour []string
		want      types.DeploymentRolloutState
	}{
		{breaker(false), []string{"EXIT=1"}, "FAILED"},
		{nil, []string{"EXIT=1"}, "IN_PROGRESS"},
		// Tasks that reach RUNNING before they crash escape the breaker.
		{breaker(true), []string{"EXIT=1", "EXIT_AFTER=500ms"}, "IN_PROGRESS"},
	} {
		play(t, func(s scene) {
			s.serve(creation(2, c.rollout))
			id := s.deploy(definition(newImage, c.behaviour...))
			time.Sleep(5 * time.Hour)
			if got := s.service().Deployments; len(got) != 2 || *got[0].Id != id || got[0].RolloutState != c.want || got[1].RunningCount != 2 {
				s.Errorf("%v: %s, of %d deployments", c.behaviour, got[0].RolloutState, len(got))
			}
		})
	}
}

func TestOneFlakyTaskIsReplaced(t *testing.T) {
	play(t, func(s scene) {
		s.serve(creation(3, breaker(true)))
		s.deploy(definition(newImage, "EXIT=1", "TASKS=1"))
		time.Sleep(10 * time.Second)
		s.runs(3, newDigest)
		if stopped := len(s.tasks("STOPPED")); stopped != 4 || s.service().Deployments[0].FailedTasks != 0 {
			s.Errorf("%d tasks stopped", stopped)
		}
	})
}

func TestAnAlarmRollsBackTasksThatLookedWell(t *testing.T) {
	play(t, func(s scene) {
		s.serve(creation(2, &types.DeploymentConfiguration{Alarms: &types.DeploymentAlarms{AlarmNames: []string{"errors"}, Enable: true, Rollback: true}}))
		s.deploy(definition(newImage, "ALARM=errors"))
		time.Sleep(2500 * time.Millisecond)
		s.runs(2, newDigest)
		time.Sleep(10 * time.Second)
		s.runs(2, oldDigest)
		arns := []string{*s.newestRecord().ServiceDeploymentArn}
		got := must(s.ecs.DescribeServiceDeployments(s.Context(), &ecs.DescribeServiceDeploymentsInput{ServiceDeploymentArns: arns})).ServiceDeployments[0]
		if got.Status != "ROLLBACK_SUCCESSFUL" || !slices.Equal(got.Alarms.TriggeredAlarmNames, []string{"errors"}) {
			s.Errorf("%s, %+v", got.Status, got.Alarms)
		}
	})
}

func TestBothRevisionsRunThroughTheBake(t *testing.T) {
	play(t, func(s scene) {
		s.serve(creation(2, &types.DeploymentConfiguration{Strategy: "BLUE_GREEN", BakeTimeInMinutes: new(int32(5))}))
		s.deploy(definition(newImage))
		time.Sleep(5 * time.Minute)
		s.runs(4, oldDigest+" "+newDigest)
		time.Sleep(5 * time.Second)
		if s.runs(2, newDigest); s.newestRecord().Status != "SUCCESSFUL" {
			s.Error(s.newestRecord().Status)
		}
	})
}

func TestEarlySuccessComesBeforeAllTasksAreNew(t *testing.T) {
	play(t, func(s scene) {
		s.serve(creation(4, &types.DeploymentConfiguration{
			MinimumHealthyPercent: new(int32(50)),
			EarlySuccessCriteria:  &types.DeploymentEarlySuccessCriteria{Enable: true, HealthyPercent: new(int32(50)), SourceServiceRevisionCleanup: "DEFERRED"},
		}))
		s.deploy(definition(newImage, "START_AFTER=1m", "TASKS=2"))
		time.Sleep(10 * time.Second)
		if s.runs(4, oldDigest+" "+newDigest); s.newestRecord().Status != "SUCCESSFUL" {
			s.Error(s.newestRecord().Status)
		}
		time.Sleep(time.Minute)
		s.runs(4, newDigest)
	})
}

func TestADeploymentCanBeReplacedOrStopped(t *testing.T) {
	play(t, func(s scene) {
		s.serve(creation(2, nil))
		s.deploy(definition(newImage, "START_AFTER=1h"))
		s.deploy(definition(newImage, "START_AFTER=2h"))
		time.Sleep(time.Minute)
		must(s.ecs.StopServiceDeployment(s.Context(), &ecs.StopServiceDeploymentInput{ServiceDeploymentArn: s.newestRecord().ServiceDeploymentArn, StopType: "ROLLBACK"}))
		time.Sleep(time.Minute)
		var statuses []string
		for _, d := range must(s.ecs.ListServiceDeployments(s.Context(), &ecs.ListServiceDeploymentsInput{Service: new("api")})).ServiceDeployments {
			statuses = append(statuses, string(d.Status))
		}
		if s.runs(2, oldDigest); !slices.Equal(statuses, []string{"ROLLBACK_SUCCESSFUL", "STOPPED", "SUCCESSFUL"}) {
			s.Error(statuses)
		}
	})
}

func TestTargetHealthFollowsTheTasks(t *testing.T) {
	play(t, func(s scene) {
		balancing := elb.NewFromConfig(s.box.Admin())
		group := must(balancing.CreateTargetGroup(s.Context(), &elb.CreateTargetGroupInput{Name: new("api")})).TargetGroups[0].TargetGroupArn
		states := func(after time.Duration, want ...string) {
			s.Helper()
			time.Sleep(after)
			var got []string
			for _, target := range must(balancing.DescribeTargetHealth(s.Context(), &elb.DescribeTargetHealthInput{TargetGroupArn: group})).TargetHealthDescriptions {
				got = append(got, string(target.TargetHealth.State))
			}
			if slices.Sort(got); !slices.Equal(got, want) {
				s.Errorf("got %v, want %v", got, want)
			}
		}
		in := creation(1, nil)
		in.LoadBalancers = []types.LoadBalancer{{TargetGroupArn: group, ContainerName: new("app"), ContainerPort: new(int32(80))}}
		in.HealthCheckGracePeriodSeconds = new(int32(30))
		s.serve(in)
		s.deploy(definition(newImage, "UNHEALTHY=target"))
		states(time.Second, "healthy", "initial")
		states(29*time.Second, "healthy", "unhealthy")
		states(time.Second, "draining", "healthy")
		if reason := *s.tasks("STOPPED")[0].StoppedReason; !strings.Contains(reason, "failed ELB health checks") {
			s.Error(reason)
		}
	})
}

func TestTheOutcomeDependsOnNeitherPollingNorTheProcess(t *testing.T) {
	outcome := func(options sim.Options, looks int) (got types.Service) {
		synctest.Test(t, func(t *testing.T) {
			s := open(t, options)
			s.furnish()
			s.serve(creation(3, breaker(true)))
			s.deploy(definition(newImage, "UNHEALTHY=container"))
			for range looks {
				time.Sleep(12 * time.Second / time.Duration(looks))
				if options.Dir != "" {
					s = open(t, options)
				}
				got = s.service()
			}
		})
		return got
	}
	once, often := outcome(sim.Options{}, 1), outcome(sim.Options{Dir: t.TempDir()}, 40)
	times := cmp.Comparer(time.Time.Equal)
	if diff := cmp.Diff(once.Events, often.Events, times, cmpopts.IgnoreUnexported(types.ServiceEvent{})); diff != "" || len(once.Events) < 8 {
		t.Errorf("%d events; %s", len(once.Events), diff)
	}
}
