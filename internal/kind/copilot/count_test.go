package copilot_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
)

func TestAutoscalingSurvivesEachDeploy(t *testing.T) {
	play(t, of(autoscaled), func(w *world) {
		for i, count := range []int{5, 8, 3} {
			w.prd.Scale("api", count)
			digest := w.prd.Push("api", "prd", fmt.Sprint("V=", i+2))
			w.Run(0, "deploy --env prd --yes").Says("api +verified")
			w.runs(count, digest)
		}
		w.readOnly(0, deploy).Says("api +unchanged")
	})
}

func TestAFailedUpdateLeavesAnAutoscaledServiceItsTasks(t *testing.T) {
	for _, seed := range []string{"", "1", "2"} {
		s := of(autoscaled)
		s.seed = seed
		play(t, s, func(w *world) {
			w.prd.Scale("api", 5)
			w.prd.Push("api", "prd", "FIRSTGO_SIM_EXIT=1")
			w.Run(1, deploy).Says("left the service set to 1 task; it is now set to 5 again")
			time.Sleep(10 * time.Minute)
			w.runs(5, w.old)
		})
	}
}

func TestTheRunAfterAnInterruptedFailurePutsTheCountBack(t *testing.T) {
	for _, command := range []string{deploy, "deploy --yes --plan saved.plan"} {
		play(t, of(autoscaled), func(w *world) {
			w.prd.Scale("api", 5)
			w.prd.Push("api", "prd", "FIRSTGO_SIM_EXIT=1")
			w.Run(0, "plan --env prd --out saved.plan")
			w.Inject(sim.Fault{Action: "cloudformation:ExecuteChangeSet", Kind: sim.StalledReply, Before: func() { w.Signals <- os.Interrupt }})
			w.Run(130, command)
			time.Sleep(time.Hour)
			w.runs(1, w.old)

			w.Run(1, command).Says("set to 5 again")
			time.Sleep(10 * time.Minute)
			w.runs(5, w.old)
		})
	}
}

func TestACountThatWasSetAfterAnInterruptedFailureStays(t *testing.T) {
	for count, later := range map[int]time.Duration{0: time.Hour, 2: 48 * time.Hour} {
		play(t, of(autoscaled), func(w *world) {
			w.prd.Scale("api", 5)
			w.prd.Push("api", "prd", "FIRSTGO_SIM_EXIT=1")
			w.Inject(sim.Fault{Action: "cloudformation:ExecuteChangeSet", Kind: sim.StalledReply, Before: func() { w.Signals <- os.Interrupt }})
			w.Run(130, deploy)
			time.Sleep(later)
			w.prd.Scale("api", count)

			if result := w.Run(1, deploy); count == 0 {
				result.Says("stopped on purpose", "--desired-count 5")
			}
			time.Sleep(10 * time.Minute)
			if running := w.prd.Truth("api").Running; len(running) != count {
				w.T.Errorf("%d tasks run, want %d", len(running), count)
			}
		})
	}
}

func TestACountIsNeverLoweredAndOneThatCannotBeRaisedIsSaid(t *testing.T) {
	play(t, of(autoscaled), func(w *world) {
		w.prd.Scale("api", 5)
		w.Run(0, deploy)
		w.prd.Push("api", "prd", "FIRSTGO_SIM_EXIT=1")
		w.prd.Scale("api", 2)
		w.Run(1, deploy).Omits("set to 2 again")
		w.runs(5, w.old)

		w.prd.Scale("api", 8)
		w.Deny("ecs:UpdateService")
		w.Run(1, deploy).Says("ecs-task-crashed", "SHORT OF TASKS: it had 8", `--cluster app-prd --service app-prd-api-\S+ --desired-count 8`)
	})
}

func TestAPlanSaysThatItUndoesScalingByHand(t *testing.T) {
	play(t, of(fixed), func(w *world) {
		w.Run(0, deploy+" --dry-run").Omits("scaled")
		w.prd.Scale("api", 6)
		w.Run(0, deploy).Says("note: something else has scaled the service to 6, and this update may set it to the count of 2")
		w.runs(2, w.old)
	})
}
