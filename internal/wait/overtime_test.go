package wait_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/firstgo-dev/firstgo/internal/wait"
)

func TestARecordHasAllTheRunsTimeAndALittleMore(t *testing.T) {
	for left, want := range map[time.Duration]time.Duration{10 * time.Minute: 10*time.Minute + 30*time.Second, -time.Minute: 30 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), left)
			defer cancel()
			recording, end := wait.ToRecord(ctx)
			defer end()
			began := time.Now()
			if <-recording.Done(); time.Since(began) != want {
				t.Errorf("with %s left it lasted %s, want %s", left, time.Since(began), want)
			}
		})
	}
}
