package state_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/firstgo-dev/firstgo/internal/cloud"
	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/sandbox"
	"github.com/firstgo-dev/firstgo/internal/sandbox/s3sim"
	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
	"github.com/firstgo-dev/firstgo/internal/state"
	"github.com/firstgo-dev/firstgo/internal/unit"
)

var api = unit.Target{Account: sim.DefaultAccount, Region: sim.DefaultRegion, Resource: "stack/api"}

// world is a sandbox with the bucket "deploys", on a fake clock.
type world struct {
	*testing.T
	*sandbox.Sandbox
}

func inWorld(t *testing.T, seed string, test func(world)) {
	synctest.Test(t, func(t *testing.T) {
		w := world{t, sandbox.Start(t, sim.Options{Seed: seed})}
		w.With(func(s sim.Scope) { must(s3sim.Create(s, "deploys")) })
		test(w)
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// machine is one run's way to the state.
type machine struct {
	*state.S3
	*state.Store
	offline atomic.Bool
}

type cable struct {
	net.Conn
	offline *atomic.Bool
}

func (c cable) Write(p []byte) (int, error) {
	if c.offline.Load() {
		return 0, net.ErrClosed
	}
	return c.Conn.Write(p)
}

func (w world) machine() *machine { return w.machineAt("s3://deploys/team") }

func (w world) machineAt(url string) *machine {
	m := &machine{}
	session := cloud.NewSession(cloud.Options{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := w.Dial(ctx, network, address)
		return cable{conn, &m.offline}, err
	}})
	w.Cleanup(session.Close)
	m.S3 = state.NewS3(session, must(state.ParseLocation(url)))
	m.Store = state.New(m.S3)
	return m
}

func (w world) keys() (keys []string) {
	w.With(func(s sim.Scope) {
		for key := range s3sim.Find(s, "deploys").Objects {
			keys = append(keys, key)
		}
	})
	slices.Sort(keys)
	return keys
}

func (w world) put(key, text string) {
	must(s3.NewFromConfig(w.Admin()).PutObject(w.Context(), &s3.PutObjectInput{Bucket: new("deploys"), Key: &key, Body: strings.NewReader(text)}))
}

func (w world) get(key string) (text string) {
	w.With(func(s sim.Scope) { text = string(must(s3sim.Read(s, "deploys", key))) })
	return text
}

func wantCode(t *testing.T, err error, code string) {
	t.Helper()
	if diag.CodeOf(err) != code {
		t.Fatalf("want the code %q, got %q: %v", code, diag.CodeOf(err), err)
	}
}

func TestRecordsAreWrittenOnceUnderFaults(t *testing.T) {
	for seed := range 5 {
		inWorld(t, fmt.Sprint(seed), func(w world) {
			for i := range 4 {
				m := w.machine()
				journal := must(m.Journal(w.Context(), api))
				if _, begun := journal.Unfinished(); begun {
					w.Fatal("a closed journal came back")
				}
				for step := range 3 {
					wantCode(w.T, journal.Note(w.Context(), "step", step), "")
				}
				if step := 0; !must(w.machine().Journal(w.Context(), api)).Recall("step", &step) || step != 2 {
					w.Fatalf("another machine reads step %d", step)
				}
				wantCode(w.T, m.Record(w.Context(), unit.Receipt{Unit: "api", Target: api, Applied: unit.Applied{Version: fmt.Sprint(i)}}), "")
				wantCode(w.T, journal.Close(w.Context()), "")
			}
			versions := ""
			for receipt, err := range w.machine().History(w.Context(), api) {
				versions += must(receipt, err).Applied.Version
			}
			if versions != "3210" {
				w.Fatalf("seed %d: the history is %s", seed, versions)
			}
		})
	}
}

var conflict = sim.Errorf("ConditionalRequestConflict", "try again").WithStatus(http.StatusConflict)

func TestCreateTellsItsOwnFirstTryFromAnothers(t *testing.T) {
	for name, fault := range map[string]sim.Fault{"lost reply": {Kind: sim.LostReply}, "409": {Err: conflict, Times: 3}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, "", func(w world) {
				fault.Action = "s3:PutObject"
				w.Inject(fault)
				m := w.machine()
				wantCode(w.T, m.Create(w.Context(), "a", []byte("same")), "")
				for _, second := range []*machine{m, w.machine()} {
					if err := second.Create(w.Context(), "a", []byte("same")); !errors.Is(err, fs.ErrExist) {
						w.Fatalf("a second Create gave %v", err)
					}
				}
			})
		})
	}
}

func TestAnOustedRunLeavesTheJournalAlone(t *testing.T) {
	inWorld(t, "", func(w world) {
		old := must(w.machine().Journal(w.Context(), api))
		wantCode(w.T, old.Ongoing(w.Context(), "old"), "")
		wantCode(w.T, must(w.machine().Journal(w.Context(), api)).Ongoing(w.Context(), "new"), "")
		wantCode(w.T, old.Ongoing(w.Context(), ""), "state-changed")
		wantCode(w.T, old.Close(w.Context()), "state-changed")
		if ongoing, _ := must(w.machine().Journal(w.Context(), api)).Unfinished(); ongoing != "new" {
			w.Fatalf("the journal says %q", ongoing)
		}
	})
}

func TestTheBucketMayBeElsewhereButNotAStrangers(t *testing.T) {
	inWorld(t, "", func(w world) {
		w.With(func(s sim.Scope) { must(s3sim.Create(s.In("999999999999", "eu-west-1"), "central")) })
		wantCode(w.T, w.machineAt("s3://central?owner=999999999999").Exercise(w.Context()), "")
		for url, code := range map[string]string{
			"s3://central": "state-denied", "s3://deploys?owner=999999999999": "state-denied", "s3://absent": "no-such-bucket",
		} {
			m := w.machineAt(url)
			_, err := m.Journal(w.Context(), api)
			wantCode(w.T, err, code)
			_, err = m.Store.Lock(w.Context(), api)
			wantCode(w.T, err, code)
		}
	})
}

func TestARefusalIsNotAbsence(t *testing.T) {
	inWorld(t, "", func(w world) {
		w.Deny("s3:ListBucket")
		_, err := w.machine().Journal(w.Context(), api)
		wantCode(w.T, err, "state-denied")
	})
}

func TestAHistoryLongerThanOnePage(t *testing.T) {
	inWorld(t, "", func(w world) {
		w.With(func(s sim.Scope) {
			for i := range 1001 {
				s3sim.Find(s, "deploys").Objects[fmt.Sprintf("team/many/%04d", i)] = &s3sim.Object{}
			}
		})
		if names := must(w.machine().List(w.Context(), "many")); len(names) != 1001 || names[1000] != "1000" {
			w.Fatalf("listed %d", len(names))
		}
	})
}

func TestExerciseFindsAStoreThatIgnoresConditions(t *testing.T) {
	for _, header := range []string{"If-Match", "If-None-Match"} {
		w := world{t, sandbox.Start(t, sim.Options{})}
		w.With(func(s sim.Scope) { must(s3sim.Create(s, "deploys")) })
		server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
			r.Header.Del(header)
			w.ServeHTTP(reply, r)
		}))
		defer server.Close()
		session := cloud.NewSession(cloud.Options{Dial: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("tcp", server.Listener.Addr().String())
		}})
		wantCode(t, state.New(state.NewS3(session, state.Location{Bucket: "deploys"})).Exercise(t.Context()), "state-unconditional")
		if left := w.keys(); len(left) > 0 {
			t.Fatalf("left behind: %v", left)
		}
	}
}

func FuzzParseLocation(f *testing.F) {
	for text, valid := range map[string]bool{
		"s3://deploys": true, "s3://deploys/a/b/": true, "s3://deploys/a?owner=123456789012": true,
		"s3://deploys?owner=": false, "s3://deploys?region=eu-west-1": false, "s3://deploys/a/../b": false,
		"s3://Deploys": false, "s3://deploys/a#b": false, "s3://me@deploys": false, "gs://deploys": false,
	} {
		if _, err := state.ParseLocation(text); (err == nil) != valid {
			f.Errorf("%s gave %v", text, err)
		}
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if at, err := state.ParseLocation(text); err == nil && !strings.HasPrefix(at.Where("key"), "s3://"+at.Bucket+"/"+at.Prefix) {
			t.Errorf("%s leads to %s", text, at.Where("key"))
		}
	})
}
