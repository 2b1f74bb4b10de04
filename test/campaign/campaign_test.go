package campaign

import (
	"flag"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/cryptotest"
	"time"

	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
	"github.com/firstgo-dev/firstgo/test/harness/scene"
)

var seeds = flag.String("seeds", usualSeeds(), "the seeds to play, as FIRST-LAST; or one seed, which also prints all that happened")

// usualSeeds is only a handful under the race detector, which makes each many times dearer.
func usualSeeds() string {
	if build, ok := debug.ReadBuildInfo(); ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return "1-8"
	}
	return fmt.Sprint("1-", enoughSeeds)
}

// enoughSeeds is how many it takes to meet everything that matters.
const enoughSeeds = 200

func TestCampaign(t *testing.T) {
	first, last := seedRange(t)
	// One thread is cheapest, and makes goroutines take their turns alike in a replay.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	t.Setenv("PATH", "") // so no subprocess can start
	t.Setenv("FIRSTGO_STALL_TIMEOUT", "")

	counts, held := tally{}, 0
	for seed := first; seed <= last; seed++ {
		if t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) { playSeed(t, seed, counts, first == last) }) {
			held++
		}
	}
	t.Logf("%d of %d seeds hold\n%s", held, last-first+1, counts)
	if last-first+1 < enoughSeeds {
		return
	}
	for _, what := range []string{
		"unit: stack", "unit: service", "unit: copilot", "run: rollback", "result: verified", "result: unchanged", "result: failed",
		"fault: stall", "fault: lost reply", "death after cloudformation:ExecuteChangeSet", "death after state: put journals",
	} {
		if counts[what] == 0 {
			t.Errorf("no seed met with %q, so the campaign proves less than it says", what)
		}
	}
}

func seedRange(t *testing.T) (first, last uint64) {
	from, to, isRange := strings.Cut(*seeds, "-")
	if !isRange {
		to = from
	}
	first, badFirst := strconv.ParseUint(from, 10, 32)
	last, badLast := strconv.ParseUint(to, 10, 32)
	if badFirst != nil || badLast != nil || first > last {
		t.Fatalf("-seeds is %q: expected a seed such as 7, or a range such as 1-10000", *seeds)
	}
	return first, last
}

func playSeed(t *testing.T, seed uint64, counts tally, replay bool) {
	cryptotest.SetGlobalRandom(t, seed) // client tokens and change sets' names
	scene.Play(t, sim.Options{Seed: strconv.FormatUint(seed, 10)}, nil, func(s *scene.Scene) {
		w := newWorld(s, seed, counts, replay)
		w.play(drawScenario(seed))
		time.Sleep(time.Minute) // replies to a dead process may still be on their way
		if len(w.broken) > 0 {
			s.T.Errorf("seed %d breaks %s\nreplay it with: go test ./test/campaign -v -seeds %[1]d", seed, w.broken[0])
		}
	})
}

// tally counts what the seeds met, to show that the campaign is not idle.
type tally map[string]int

func (t tally) String() string {
	var lines []string
	for _, what := range slices.Sorted(maps.Keys(t)) {
		lines = append(lines, fmt.Sprintf("%8d  %s", t[what], what))
	}
	return strings.Join(lines, "\n")
}
