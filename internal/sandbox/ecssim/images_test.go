package ecssim_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/firstgo-dev/firstgo/internal/sandbox/ecrsim"
	"github.com/firstgo-dev/firstgo/internal/sandbox/ecssim"
	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
)

const repository = "123456789012.dkr.ecr.us-east-1.amazonaws.com/api"

func (s scene) push(tag, architecture string, env ...string) (digest string) {
	s.box.With(func(scope sim.Scope) { digest = must(ecrsim.Put(scope, "api", tag, architecture, env...)) })
	return digest
}

func (s scene) scale(name string, count int) {
	s.box.With(func(scope sim.Scope) { must(count, ecssim.Scale(scope, "default", name, count)) })
	time.Sleep(10 * time.Second)
}

func TestAMovedTagChangesNothingUntilADeployment(t *testing.T) {
	for _, consistency := range []types.VersionConsistency{"", "disabled"} {
		play(t, func(s scene) {
			first := s.push("prod", "amd64", "VERSION=1")
			in := definition(repository + ":prod")
			in.ContainerDefinitions[0].VersionConsistency = consistency
			s.register(in)
			must(s.ecs.CreateService(s.Context(), creation(1, nil)))
			time.Sleep(time.Minute)

			second := s.push("prod", "amd64", "VERSION=2")
			if s.scale("api", 2); consistency == "" {
				s.runs(2, first)
			} else {
				s.runs(2, strings.Join(slices.Sorted(slices.Values([]string{first, second})), " "))
			}
			must(s.ecs.UpdateService(s.Context(), &ecs.UpdateServiceInput{Service: new("api"), ForceNewDeployment: true}))
			time.Sleep(time.Minute)
			s.runs(2, second)
			arns := []string{*s.newestRecord().TargetServiceRevisionArn}
			revision := must(s.ecs.DescribeServiceRevisions(s.Context(), &ecs.DescribeServiceRevisionsInput{ServiceRevisionArns: arns})).ServiceRevisions[0]
			if digest := revision.ContainerImages[0].ImageDigest; consistency == "" && *digest != second || consistency != "" && digest != nil {
				s.Errorf("the revision has the digest %v", digest)
			}
		})
	}
}

func TestAnImageCanFailItsTasks(t *testing.T) {
	for tag, want := range map[string]string{"absent": "CannotPullContainerError", "arm": "exec format error", "scripted": "from the image"} {
		play(t, func(s scene) {
			s.push("arm", "arm64")
			s.push("scripted", "amd64", "FIRSTGO_SIM_EXIT=2", "FIRSTGO_SIM_LOG=from the image")
			s.register(definition(repository + ":" + tag))
			must(s.ecs.CreateService(s.Context(), creation(1, breaker(true))))
			time.Sleep(time.Minute)
			task := s.tasks("STOPPED")[0]
			if seen := *task.StoppedReason + s.output(task); !strings.Contains(seen, want) || (task.Containers[0].ExitCode == nil) != (tag == "absent") {
				s.Errorf("%s: %s", tag, seen)
			}
			if state := s.service().Deployments[0].RolloutState; state != "FAILED" {
				s.Errorf("%s: a first deployment has nothing to roll back to, yet is %s", tag, state)
			}
		})
	}
}
