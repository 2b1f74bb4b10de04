package service_test

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
)

// onInstances puts the service on EC2 instances, in a network mode in which tasks have no address of their own.
func (s *scene) onInstances(mode string, settings object) {
	s.task(object{"networkMode": mode, "requiresCompatibilities": nil}, nil)
	settings["launchType"], settings["networkConfiguration"] = "EC2", nil
	s.service(settings)
}

func TestBridgeAndHostMode(t *testing.T) {
	for _, mode := range []string{"bridge", "host"} {
		t.Run(mode, func(t *testing.T) {
			play(t, func(s *scene) {
				settings := s.balanced()
				settings["placementStrategy"] = []object{{"type": "binpack", "field": "memory"}, {"type": "spread", "field": "host"}}
				s.rewrite(`"field":"memory"`, `"field":"MEMORY"`, `"field":"host"`, `"field":"instanceId"`)
				s.onInstances(mode, settings)
				s.config("before: {command: [migrate]}")
				good := s.serve()
				s.deploy(0).says("unchanged", "2 of 2 targets are healthy")
				s.wrote("")
				s.push("UNHEALTHY=target")
				s.deploy(1).says("ecs-health-check-failed", "firstgo put api:1 back")
				s.runs(2, good)
			})
		})
	}
}

func TestTargetsThatCannotBeToldApartProveNothing(t *testing.T) {
	play(t, func(s *scene) {
		s.onInstances("host", s.balanced())
		s.serve()
		s.push("UNHEALTHY=target")
		s.register("other", types.NetworkModeHost)
		must(s.ecs.CreateService(s.Context(), &ecs.CreateServiceInput{
			Cluster: new("prod"), ServiceName: new("other"), TaskDefinition: new("other"), DesiredCount: new(int32(1)),
			LoadBalancers: s.live().LoadBalancers, HealthCheckGracePeriodSeconds: new(int32(3600)),
		}))
		time.Sleep(time.Minute)
		s.run(0, "status").says("unverified", "cannot be told from those of api")
	})
}

func TestADaemonService(t *testing.T) {
	play(t, func(s *scene) {
		s.onInstances("host", object{"schedulingStrategy": "DAEMON", "desiredCount": 7}) // as describe-services shows it
		s.push()
		s.deploy(0).says("verified", "desiredCount is left out")
		good := s.push()
		s.deploy(0).says("verified", "2 of 2 tasks")
		s.box.ForgetCalls()
		s.deploy(0).says("unchanged")
		s.wrote("")
		s.push("EXIT=1")
		s.deploy(1).says("ecs-task-crashed", "firstgo put api:2 back")
		s.runs(2, good)
	})
}
