package service_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ecs"

	"github.com/firstgo-dev/firstgo/internal/sandbox/ecssim"
	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
)

func TestSettingsChangeInPlace(t *testing.T) {
	play(t, func(s *scene) {
		s.service(object{"tags": []object{{"key": "old", "value": "1"}}})
		digest := s.serve()
		s.service(object{"desiredCount": 4, "tags": []object{{"key": "new", "value": "2"}}, "deploymentConfiguration": object{"maximumPercent": 150}})
		s.box.Inject(sim.Fault{Action: "ecs:DescribeServices", Lag: time.Minute, Times: 10})
		s.deploy(0).says("desiredCount: 2 → 4", "verified")
		s.wrote("TagResource UntagResource UpdateService")
		s.runs(4, digest)
		s.deployments(1)
		if live := s.live(); len(live.Tags) != 1 || *live.DeploymentConfiguration.MaximumPercent != 150 || *live.DeploymentConfiguration.MinimumHealthyPercent != 100 {
			s.Errorf("got %+v and %+v", live.Tags, live.DeploymentConfiguration)
		}

		s.service(object{"desiredCount": 4, "networkConfiguration": network("subnet-2", "subnet-1")})
		s.deploy(0).says("its tasks are replaced")
		s.wrote("UpdateService")
		s.deployments(2)
	})
}

func TestAnAutoscaledCountIsLeftAlone(t *testing.T) {
	play(t, func(s *scene) {
		s.serve()
		must(applicationautoscaling.NewFromConfig(s.box.Admin()).RegisterScalableTarget(s.Context(), &applicationautoscaling.RegisterScalableTargetInput{
			ServiceNamespace: "ecs", ResourceId: new("service/prod/api"), ScalableDimension: "ecs:service:DesiredCount", MinCapacity: new(int32(1)), MaxCapacity: new(int32(9)),
		}))
		scale := func(count int) { s.box.With(func(scope sim.Scope) { _ = ecssim.Scale(scope, "prod", "api", count) }) }
		scale(5)
		s.run(0, "status", "--exit-code").says("verified")
		digest := s.push()
		s.after("ecs:UpdateService", time.Second, func() { scale(6) })
		s.deploy(0).says("stays at 5", "verified")
		s.runs(6, digest)

		s.box.Deny("application-autoscaling:*")
		digest = s.push()
		s.deploy(0).says("unverified", "left at 6")
		s.runs(6, digest)
	})
}

func TestAScalableTargetOnALaterPageCounts(t *testing.T) {
	play(t, func(s *scene) {
		digest := s.serve()
		s.update(ecs.UpdateServiceInput{DesiredCount: new(int32(5))})
		time.Sleep(time.Hour)
		s.box.Mount("application-autoscaling.us-east-1.amazonaws.com", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			reply := `{"ScalableTargets": [], "NextToken": "second"}`
			if strings.Contains(string(must(io.ReadAll(r.Body))), "second") {
				reply = `{"ScalableTargets": [{"ResourceId": "service/prod/api"}]}`
			}
			_, _ = io.WriteString(w, reply)
		}))
		s.deploy(0).says("unchanged")
		s.runs(5, digest)
	})
}

func TestADNSNameThatECSDerivedIsNoChange(t *testing.T) {
	connect := func(alias object) object {
		return object{"serviceConnectConfiguration": object{"enabled": true, "namespace": "shop", "services": []object{{"portName": "web", "clientAliases": []object{alias}}}}}
	}
	for live, writes := range map[string]string{"web.shop": "", "web.custom": "UpdateService"} {
		t.Run(live, func(t *testing.T) {
			play(t, func(s *scene) {
				s.task(nil, object{"portMappings": []object{{"containerPort": 80, "name": "web"}}})
				s.service(connect(object{"port": 80, "dnsName": live}))
				s.serve()
				s.service(connect(object{"port": 80}))
				s.deploy(0)
				s.wrote(writes)
			})
		})
	}
}

func TestACountThatMayBeAutoscaledIsAGapOnceItMoves(t *testing.T) {
	play(t, func(s *scene) {
		s.serve()
		s.box.Deny("application-autoscaling:*")
		s.run(0, "status").never("unverified")
		s.update(ecs.UpdateServiceInput{DesiredCount: new(int32(1))})
		s.run(0, "status").says("unverified", "the desired count is 1, not 2")
	})
}

func TestAChangeInPlaceIsGivenTimeToShow(t *testing.T) {
	for name, change := range map[string]object{"update": {"healthCheckGracePeriodSeconds": 7}, "tag": {"tags": []object{{"key": "team", "value": "shop"}}}} {
		t.Run(name, func(t *testing.T) {
			play(t, func(s *scene) {
				s.serve()
				s.service(change)
				until := time.Now().Add(40 * time.Second)
				s.intercept(func(operation, _, reply string) string {
					if operation != "DescribeServices" || time.Now().After(until) {
						return reply
					}
					return strings.NewReplacer(`PeriodSeconds":7`, `PeriodSeconds":0`, `"team"`, `"aws:team"`).Replace(reply)
				})
				if out := s.deploy(0).says("verified"); out.took < 30*time.Second {
					s.Errorf("it took only %s", out.took)
				}
			})
		})
	}
}

func TestOnlyTheIdleTimeoutThatECSWouldFillInIsNoChange(t *testing.T) {
	connect := func(timeout any) object {
		return object{"serviceConnectConfiguration": object{"enabled": true, "namespace": "shop", "services": []object{{"portName": "web", "timeout": timeout}}}}
	}
	for _, c := range []struct {
		protocol any
		idle     int
		writes   string
	}{{"http", 300, ""}, {nil, 3600, ""}, {"http", 3600, "UpdateService"}} {
		play(t, func(s *scene) {
			s.task(nil, object{"portMappings": []object{{"containerPort": 80, "name": "web", "appProtocol": c.protocol}}})
			s.service(connect(object{"idleTimeoutSeconds": c.idle, "perRequestTimeoutSeconds": 15}))
			s.serve()
			s.service(connect(nil))
			s.deploy(0)
			s.wrote(c.writes)
		})
	}
}

func TestAHookThatSomeoneAddedIsDrift(t *testing.T) {
	play(t, func(s *scene) {
		s.service(object{"deploymentConfiguration": object{"lifecycleHooks": []object{}}})
		s.serve()
		s.rewrite(`"maximumPercent"`, `"lifecycleHooks":[{"targetType":"PAUSE","lifecycleStages":["PRE_SCALE_UP"]}],"maximumPercent"`)
		s.run(3, "status", "--exit-code").says("lifecycleHooks[0].lifecycleStages")
	})
}
