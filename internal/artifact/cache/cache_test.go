package cache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/test/harness"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// in is one whole run.
func in(t *testing.T, dir string, limit int64, do func(Area)) {
	c := OpenLimited(dir, limit)
	defer c.Close(t.Context())
	do(c.Area("things"))
}

func put(t *testing.T, dir string, limit int64, names ...string) {
	for _, name := range names {
		in(t, dir, limit, func(a Area) { must(t, a.Write(name, make([]byte, 100))) })
	}
}

func wantEntries(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := Open(dir).Entries(t.Context())
	must(t, err)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the cache holds %v, want %v", got, want)
	}
}

func prune(t *testing.T, dir string, policy Policy) Pruned {
	t.Helper()
	c := Open(dir)
	defer c.Close(t.Context())
	pruned, err := c.Prune(t.Context(), policy)
	must(t, err)
	return pruned
}

func TestTheLimitRemovesTheLongestUnused(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, 450, "a", "b", "c", "d")
	in(t, dir, 450, func(a Area) { a.Get("a") })
	put(t, dir, 450, "e")
	wantEntries(t, dir, "d", "a", "e")
}

func TestADamagedLedgerIsMeasuredAgain(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, 1000, "a", "b", "c")
	must(t, os.WriteFile(Open(dir).path(ledgerName), []byte("\x00junk"), 0o600))
	put(t, dir, 260, "d")
	wantEntries(t, dir, "c", "d")
}

func TestPruningByAge(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, 1000, "old", "new")
	then := time.Now().Add(-48 * time.Hour)
	must(t, os.Chtimes(Open(dir).Area("things").path("old"), then, then))
	prune(t, dir, Policy{Keep: 1000, Unused: 24 * time.Hour})
	wantEntries(t, dir, "new")
}

func TestPruningSparesALiveRunAndForeignFiles(t *testing.T) {
	dir := harness.WriteFiles(t, t.TempDir(), map[string]string{"things/mine": "x"})
	put(t, dir, 1000, "idle", "held")
	in(t, dir, 1000, func(a Area) {
		a.Get("held")
		temp, err := a.TempDir()
		must(t, err)
		if pruned := prune(t, dir, Policy{}); pruned != (Pruned{Removed: 1, Freed: 100, Left: 100, InUse: 1}) {
			t.Errorf("pruned %+v", pruned)
		}
		wantEntries(t, dir, "held")
		must(t, os.WriteFile(filepath.Join(temp, "still-there"), nil, 0o600))
	})
	prune(t, dir, Policy{})
	wantEntries(t, dir)
	_, err := os.Stat(filepath.Join(dir, "things", "mine"))
	must(t, err)
}

func TestWhatAKilledRunLeftIsRemoved(t *testing.T) {
	dir := t.TempDir()
	killed := Open(dir)
	temp, err := killed.Area("things").TempDir()
	must(t, err)
	harness.WriteFiles(t, temp, map[string]string{"read-only/file": "x"})
	must(t, os.Chmod(filepath.Join(temp, "read-only"), 0o500))
	must(t, killed.run.Load().lease.Unlock())
	put(t, dir, 1000, "a")
	if left, _ := os.ReadDir(killed.path(runsName)); len(left) > 0 {
		t.Fatalf("left behind: %v", left)
	}
}

func TestAnEntryThatWasGotSurvivesConcurrentPruning(t *testing.T) {
	dir := t.TempDir()
	var group sync.WaitGroup
	for worker := range 6 {
		group.Go(func() {
			for round := range 30 {
				in(t, dir, 1, func(a Area) {
					name := fmt.Sprint((worker + round) % 4)
					path, found := a.Get(name)
					var err error
					if !found {
						path, err = a.Stream(func(w io.Writer) (string, error) {
							_, err := io.WriteString(w, name)
							return name, err
						})
					}
					time.Sleep(time.Millisecond)
					if data, readErr := os.ReadFile(path); err != nil || string(data) != name {
						t.Errorf("entry %s: %q, %v, %v", name, data, err, readErr)
					}
				})
			}
		})
	}
	group.Wait()
}

func TestTheFirstFolderOfANameStays(t *testing.T) {
	in(t, t.TempDir(), 1000, func(a Area) {
		commit := func(text string) string {
			temp, err := a.TempDir()
			must(t, err)
			path, err := a.Commit(harness.WriteFiles(t, temp, map[string]string{"file": text}), "key")
			must(t, err)
			data, _ := os.ReadFile(filepath.Join(path, "file"))
			return string(data)
		}
		got := commit("first") + " " + commit("second")
		must(t, a.Remove("key"))
		if got += " " + commit("third"); got != "first first third" {
			t.Fatal(got)
		}
	})
}

func TestAFailedWriteStoresNothing(t *testing.T) {
	dir, failure := t.TempDir(), errors.New("no")
	in(t, dir, 1000, func(a Area) {
		if _, err := a.Stream(func(io.Writer) (string, error) { return "a", failure }); !errors.Is(err, failure) {
			t.Fatal(err)
		}
	})
	wantEntries(t, dir)
}

func TestLockAdmitsOneAndGivesUpWithTheContext(t *testing.T) {
	in(t, t.TempDir(), 1000, func(a Area) {
		var inside atomic.Int32
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() {
				unlock, err := a.Lock(t.Context(), "key")
				if err != nil || inside.Add(1) != 1 {
					t.Errorf("not alone, or %v", err)
					return
				}
				defer unlock()
				ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
				defer cancel()
				if _, err := a.Lock(ctx, "key"); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("a second lock gave %v", err)
				}
				inside.Add(-1)
			})
		}
		group.Wait()
	})
}

func TestAnUnusableFolderIsNamed(t *testing.T) {
	file := filepath.Join(harness.WriteFiles(t, t.TempDir(), map[string]string{"file": ""}), "file")
	in(t, file, 1000, func(a Area) {
		if err := a.Write("a", nil); diag.CodeOf(err) != "cache-unusable" || !strings.Contains(err.Error(), file) {
			t.Fatal(err)
		}
	})
}
