package cloud_test

import (
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"golang.org/x/time/rate"

	"github.com/firstgo-dev/firstgo/internal/cloud"
	"github.com/firstgo-dev/firstgo/internal/sandbox"
	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
)

func TestAnUnpublishedQuotaIsFoundWithLittleThrottling(t *testing.T) {
	const callers, each = 100, 10
	for _, allowed := range []float64{5, 10, 20} {
		synctest.Test(t, func(t *testing.T) {
			box, quota := sandbox.Start(t, sim.Options{}), rate.NewLimiter(rate.Limit(allowed), 10)
			var throttled atomic.Int32
			box.Mount("cloudformation.us-east-1.amazonaws.com", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				if quota.Allow() {
					_, _ = io.WriteString(w, "<Response><DescribeStackEventsResult/></Response>")
					return
				}
				throttled.Add(1)
				w.WriteHeader(http.StatusBadRequest)
				_, _ = io.WriteString(w, "<ErrorResponse><Error><Code>Throttling</Code></Error></ErrorResponse>")
			}))
			session := cloud.NewSession(cloud.Options{Dial: box.Dial})
			defer session.Close()
			config, err := session.Config(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			client, started := cloudformation.NewFromConfig(config), time.Now()
			var group sync.WaitGroup
			for range callers {
				group.Go(func() {
					for range each {
						if _, err := client.DescribeStackEvents(t.Context(), &cloudformation.DescribeStackEventsInput{StackName: new("s")}); err != nil {
							t.Error(err)
						}
					}
				})
			}
			group.Wait()
			if reached := callers * each / time.Since(started).Seconds(); reached < 0.7*allowed || throttled.Load() > 10 {
				t.Errorf("with %.0f calls a second allowed, it made %.1f, and %d were throttled", allowed, reached, throttled.Load())
			}
		})
	}
}
