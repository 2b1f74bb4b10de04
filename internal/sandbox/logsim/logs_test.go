package logsim_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	logs "github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"

	"github.com/firstgo-dev/firstgo/internal/sandbox"
	"github.com/firstgo-dev/firstgo/internal/sandbox/logsim"
	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
)

// write logs each line a second after the last, to the stream named by its first letter.
func write(t *testing.T, lines ...string) (*sandbox.Sandbox, *logs.Client) {
	box := sandbox.Start(t, sim.Options{})
	for _, line := range lines {
		time.Sleep(time.Second)
		box.With(func(s sim.Scope) {
			if err := logsim.Open(s, "/app", line[:1], true); err != nil {
				t.Fatal(err)
			}
			logsim.Append(s, "/app", line[:1], line)
		})
	}
	return box, logs.NewFromConfig(box.Config())
}

func TestAStreamEndsWhenItsTokenComesBack(t *testing.T) {
	for _, c := range []struct {
		forward bool
		lag     time.Duration
		want    string
	}{
		{true, 0, "a1a2|a3a4|a5||"},
		{false, 0, "a4a5|a2a3|a1||"},
		{true, time.Millisecond, "|a1a2||a3a4||"},
	} {
		synctest.Test(t, func(t *testing.T) {
			box, client := write(t, "a1", "a2", "a3", "a4", "a5")
			box.Inject(sim.Fault{Action: "logs:*", Times: sim.Always, Lag: c.lag})
			in := &logs.GetLogEventsInput{LogGroupName: new("/app"), LogStreamName: new("a"), StartFromHead: &c.forward, Limit: new(int32(2))}
			got := ""
			for range 20 {
				out, err := client.GetLogEvents(t.Context(), in)
				if err != nil {
					t.Fatal(err)
				}
				for _, event := range out.Events {
					got += *event.Message
				}
				got += "|"
				next := out.NextBackwardToken
				if c.forward {
					next = out.NextForwardToken
				}
				if in.NextToken != nil && *in.NextToken == *next {
					break
				}
				in.NextToken = next
			}
			if got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestFilteringMergesStreamsByTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now().Add(2 * time.Second).UnixMilli()
		_, client := write(t, "a bad 1", "b bad 2", "a good 3", "a bad 4", "b bad 5")
		var got []string
		in := &logs.FilterLogEventsInput{LogGroupName: new("/app"), FilterPattern: new("bad"), StartTime: &start, Limit: new(int32(2))}
		for pages := logs.NewFilterLogEventsPaginator(client, in); pages.HasMorePages(); {
			page, err := pages.NextPage(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			for _, event := range page.Events {
				got = append(got, *event.Message)
			}
		}
		if strings.Join(got, ", ") != "b bad 2, a bad 4, b bad 5" {
			t.Error(got)
		}
		in.LogGroupName = new("/absent")
		if _, err := client.FilterLogEvents(t.Context(), in); err == nil || !strings.Contains(err.Error(), "ResourceNotFoundException") {
			t.Errorf("an absent group: %v", err)
		}
	})
}
