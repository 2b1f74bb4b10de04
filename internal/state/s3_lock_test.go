package state_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
	"github.com/firstgo-dev/firstgo/internal/state"
)

const lockObject = "team/locks/api.json"

func (w world) lock(m *machine, who string) state.Lease {
	lease := must(m.S3.Lock(w.Context(), "locks/api", state.Holder{Who: who}))
	w.Cleanup(lease.Release)
	return lease
}

func TestEightRunsNeverOverlapUnderFaults(t *testing.T) {
	for seed := range 3 {
		inWorld(t, fmt.Sprint(seed), func(w world) {
			var inside, done atomic.Int32
			var runs sync.WaitGroup
			for i := range 8 {
				runs.Go(func() {
					m := w.machine()
					lease := w.lock(m, fmt.Sprint("run ", i))
					defer lease.Release()
					if inside.Add(1) != 1 {
						w.Errorf("seed %d: two runs hold the lock", seed)
					}
					defer inside.Add(-1)
					cut := (i+seed)%4 == 0
					m.offline.Store(cut)
					select {
					case <-lease.Held.Done():
						if !cut {
							w.Errorf("seed %d: %v", seed, context.Cause(lease.Held))
						}
					case <-time.After(time.Duration(1+i%4*9)*time.Second + 100*time.Millisecond):
					}
					done.Add(1)
				})
			}
			if runs.Wait(); done.Load() != 8 {
				w.Errorf("%d runs had their turn", done.Load())
			}
		})
	}
}

func TestALeaseLastsAsLongAsItsRun(t *testing.T) {
	inWorld(t, "", func(w world) {
		w.Inject(sim.Fault{Action: "s3:PutObject", Kind: sim.LostReply})
		w.Inject(sim.Fault{Action: "s3:PutObject", Err: conflict})
		w.Inject(sim.Fault{Action: "s3:PutObject", Skip: 3, Kind: sim.StalledReply})
		started, first := time.Now(), w.lock(w.machine(), "first")
		if time.Since(started) > time.Second {
			w.Fatal("it waited for its own lock")
		}
		ctx, cancel := context.WithTimeout(w.Context(), 80*time.Second)
		defer cancel()
		_, err := w.machine().S3.Lock(ctx, "locks/api", state.Holder{Who: "second"})
		if wantCode(w.T, err, "timeout"); !strings.Contains(fmt.Sprint(diag.From(err).Evidence), "held by first") || first.Held.Err() != nil {
			w.Fatalf("the waiter saw %v, and the holder %v", diag.From(err).Evidence, context.Cause(first.Held))
		}
		if first.Release(); len(w.keys()) > 0 || first.Held.Err() != nil {
			w.Fatalf("after the release there is %v", w.keys())
		}
	})
}

func TestACutOffHolderStopsBeforeTheNextStarts(t *testing.T) {
	inWorld(t, "", func(w world) {
		m := w.machine()
		first, stopped := w.lock(m, "first"), make(chan time.Time, 1)
		context.AfterFunc(first.Held, func() { stopped <- time.Now() })
		m.offline.Store(true)
		cut := time.Now()
		second := w.lock(w.machine(), "second")
		if margin, took := time.Since(<-stopped), time.Since(cut); margin < 4*time.Second || took > 30*time.Second {
			w.Fatalf("the next run began %s after the cut, and %s after the holder stopped", took, margin)
		}
		wantCode(w.T, context.Cause(first.Held), "lock-lost")

		m.offline.Store(false)
		first.Release()
		if time.Sleep(time.Minute); second.Held.Err() != nil {
			w.Fatal("the old holder released the new one's lock")
		}
	})
}

func TestAReleaseTakesUnderASecond(t *testing.T) {
	inWorld(t, "", func(w world) {
		lease := w.lock(w.machine(), "first")
		w.Inject(sim.Fault{Action: "s3:*", Kind: sim.Stall, Times: sim.Always})
		time.Sleep(5 * time.Second)
		started := time.Now()
		if lease.Release(); time.Since(started) >= time.Second {
			w.Fatalf("it took %s", time.Since(started))
		}
	})
}

// The fixture's time is years from the fake clock's, and must play no part.
func TestALockOfFormat1IsHonoured(t *testing.T) {
	written := string(must(os.ReadFile("testdata/lock-v1.json")))
	for text, length := range map[string]time.Duration{
		written: 25 * time.Second,
		strings.Replace(written, `"lease_seconds": 25`, `"lease_seconds": 90`, 1): 90 * time.Second,
		strings.Replace(written, `"since": "20`, `"since": "19`, 1):               25 * time.Second,
	} {
		inWorld(t, "", func(w world) {
			w.put(lockObject, text)
			started := time.Now()
			w.lock(w.machine(), "next")
			if waited := time.Since(started); waited < length || waited > length+2*time.Second {
				w.Fatalf("waited %s for a lease of %s", waited, length)
			}
		})
	}
}

func TestAnUnreadableLockIsNeverOverwritten(t *testing.T) {
	for text, code := range map[string]string{
		``: "damaged-record", `{"format_version": 1, "id`: "damaged-record", `{"format_version": 1, "id": "A"}`: "damaged-record",
		`{"format_version": 2}`: "newer-format",
	} {
		inWorld(t, "", func(w world) {
			m := w.machine()
			lease := must(m.Store.Lock(w.Context(), api))
			key := w.keys()[0]
			w.put(key, text)
			<-lease.Held.Done()
			lease.Release()
			_, err := m.Store.Lock(w.Context(), api)
			wantCode(w.T, err, code)
			_, err = m.Store.Unlock(w.Context(), api)
			wantCode(w.T, err, code)
			_, err = m.Evict(w.Context(), api)
			if wantCode(w.T, err, code); w.get(key) != text {
				w.Fatalf("the lock is now %s", w.get(key))
			}
		})
	}
}

func TestUnlockFreesOnlyADeadRunsLock(t *testing.T) {
	inWorld(t, "", func(w world) {
		if holder := must(w.machine().S3.Unlock(w.Context(), "locks/api")); holder != nil {
			w.Fatalf("nobody held it, yet got %s", holder)
		}
		m := w.machine()
		w.lock(m, "first")
		_, err := w.machine().S3.Unlock(w.Context(), "locks/api")
		wantCode(w.T, err, "lock-in-use")
		m.offline.Store(true)
		if holder := must(w.machine().S3.Unlock(w.Context(), "locks/api")); holder.Who != "first" || len(w.keys()) > 0 {
			w.Fatalf("freed %s, and left %v", holder, w.keys())
		}
	})
}

func TestEvictStopsTheHolderBeforeItFreesTheLock(t *testing.T) {
	for _, offline := range []bool{false, true} {
		inWorld(t, "", func(w world) {
			m := w.machine()
			first := must(m.Store.Lock(w.Context(), api))
			defer first.Release()
			m.offline.Store(offline)
			evicted := make(chan *state.Holder)
			go func() { evicted <- must(w.machine().Evict(w.Context(), api)) }()
			defer must(w.machine().Store.Lock(w.Context(), api)).Release()
			wantCode(w.T, context.Cause(first.Held), "lock-lost")
			if <-evicted == nil {
				w.Fatal("it named no holder")
			}
		})
	}
}
