package stack_test

import (
	"testing"
	"time"

	"github.com/firstgo-dev/firstgo/internal/sandbox/cfnsim"
	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
	"github.com/firstgo-dev/firstgo/test/harness/scene"
)

func TestCodeThatARollbackHasUndoneIsNoDrift(t *testing.T) {
	play(t, twoFunctions+"  Last: {Type: AWS::SQS::Queue, DependsOn: Worker, Properties: {DelaySeconds: 1}, Metadata: {Sandbox: {Seconds: 20}}}\n", func(s *scene.Scene) {
		s.Run(0, "deploy --yes")
		s.Write("worker/app.py", "WORKER = 2\n")
		s.Edit("template.yaml", "DelaySeconds: 1", "DelaySeconds: 2")
		s.With(func(scope sim.Scope) { cfnsim.FailNext(scope, "Last", "quota exceeded") })
		s.Run(1, "deploy --yes")

		s.Write("worker/app.py", "WORKER = 1\n")
		s.Edit("template.yaml", "DelaySeconds: 2", "DelaySeconds: 1")
		s.Inject(sim.Fault{Action: "lambda:GetFunction", Subject: "worker", Lag: time.Minute, Times: 3})
		s.Run(0, "deploy --yes").Says("unchanged")
	})
}
