package campaign

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"
)

// batchSize is how many seeds one process plays.
const batchSize = 50

var tallyFile = flag.String("tally", "", "play one batch of a larger run, and write its counts to this file")

// playInBatches keeps a copy of this program busy on each core. A seed owns its
// process's folder, environment and randomness, so two cannot share one.
func playInBatches(t *testing.T, first, last uint64, counts tally) {
	program, dir := must(os.Executable()), t.TempDir()
	var mu sync.Mutex
	var players errgroup.Group
	players.SetLimit(runtime.GOMAXPROCS(0))
	for from := first; from <= last; from += batchSize {
		players.Go(func() error {
			batch := fmt.Sprintf("%d-%d", from, min(from+batchSize-1, last))
			file := filepath.Join(dir, batch)
			output, err := exec.CommandContext(t.Context(), program, "-test.run=^TestCampaign$", "-test.timeout=20m", "-seeds", batch, "-tally", file).CombinedOutput()
			if err != nil {
				t.Errorf("seeds %s: %v\n%s", batch, err, output)
			}
			var theirs tally
			if data, err := os.ReadFile(file); err != nil || json.Unmarshal(data, &theirs) != nil {
				t.Errorf("seeds %s were not played to the end, so none of them counts", batch)
			}
			mu.Lock()
			defer mu.Unlock()
			for what, count := range theirs {
				counts[what] += count
			}
			t.Logf("seeds %s are played; %d hold so far", batch, counts[held])
			return nil
		})
	}
	must(0, players.Wait())
}
