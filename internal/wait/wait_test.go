package wait_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/wait"
)

var errFault = errors.New("fault")

func TestFor(t *testing.T) {
	until := func(end time.Duration, meanwhile error) func(time.Duration) error {
		return func(elapsed time.Duration) error {
			if elapsed < end {
				return meanwhile
			}
			return nil
		}
	}
	for name, c := range map[string]struct {
		options     wait.Options
		attempt     func(elapsed time.Duration) error
		want        error
		least, most time.Duration
	}{
		"a quick end is seen quickly": {attempt: until(50*time.Millisecond, wait.NotYet("")), most: 100 * time.Millisecond},
		"a late end within Max":       {attempt: until(10*time.Minute, wait.NotYet("")), least: 10 * time.Minute, most: 10*time.Minute + 1500*time.Millisecond},
		"no wait is endless":          {attempt: until(9*time.Hour, wait.NotYet("")), want: wait.ErrDeadline, least: time.Hour, most: time.Hour},
		"lag that passes":             {options: wait.Options{Lag: time.Minute}, attempt: until(50*time.Second, wait.Lagging(errFault)), most: time.Minute},
		"lag that stays":              {options: wait.Options{Lag: time.Minute}, attempt: until(time.Hour, wait.Lagging(errFault)), want: errFault, least: time.Minute, most: 62 * time.Second},
		"faults are counted":          {options: wait.Options{Attempts: 3}, attempt: until(time.Hour, wait.Transient(errFault)), want: errFault, most: time.Second},
		"progress forgives faults":    {options: wait.Options{Attempts: 3}, attempt: until(time.Minute, wait.Progressed(wait.Transient(errFault))), least: time.Minute, most: 61 * time.Second},
		"Retry-After is honoured":     {attempt: until(time.Millisecond, wait.After(9*time.Second, errFault)), least: 9 * time.Second, most: 9 * time.Second},
		"any other error ends it":     {attempt: until(time.Hour, errFault), want: errFault},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				started := time.Now()
				err := wait.For(t.Context(), c.options, func(context.Context) error { return c.attempt(time.Since(started)) })
				if took := time.Since(started); !errors.Is(err, c.want) || took < c.least || took > c.most {
					t.Errorf("got %v after %s, want %v after %s to %s", err, took, c.want, c.least, c.most)
				}
			})
		})
	}
}

func TestATimeoutSaysWhatWasLastSeen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := diag.From(wait.For(t.Context(), wait.Options{What: "the tasks", Timeout: time.Minute}, func(context.Context) error { return wait.NotYet("1 of 3") }))
		if !strings.Contains(err.Summary, "the tasks after 1m") || err.Evidence[0] != "last seen: 1 of 3" {
			t.Errorf("got %+v", err)
		}
	})
}

func TestOvertimeOutlivesADeadlineButNotAStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signal, interrupt := context.WithCancel(t.Context())
		ctx, stop := wait.StopOn(t.Context(), signal)
		defer stop()
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		<-ctx.Done()
		extra, end := wait.Overtime(ctx, time.Hour)
		defer end()
		if err := wait.Sleep(extra, time.Minute); err != nil {
			t.Fatalf("the deadline ended overtime: %v", err)
		}
		interrupt()
		if err := wait.Sleep(extra, time.Minute); !errors.Is(err, context.Canceled) {
			t.Errorf("a signal gave %v", err)
		}
	})
}

func TestASlowAttemptDoesNotUseUpTheLagAllowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started := time.Now()
		err := wait.For(t.Context(), wait.Options{Lag: 10 * time.Second}, func(context.Context) error {
			readAt := time.Since(started)
			if readAt > 3*time.Second {
				return nil
			} else if readAt > time.Second {
				time.Sleep(30 * time.Second) // a second call stalls
			}
			return wait.Lagging(errFault)
		})
		if err != nil {
			t.Errorf("a lag of 3 s gave %v", err)
		}
	})
}
