package logs_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"

	"github.com/firstgo-dev/firstgo/internal/cloud"
	"github.com/firstgo-dev/firstgo/internal/logs"
	"github.com/firstgo-dev/firstgo/internal/sandbox"
	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
	"github.com/firstgo-dev/firstgo/internal/unit"
)

// play gives a test a way to log a line, dated age ago, to the one stream of a function's group.
func play(t *testing.T, seed string, test func(t *testing.T, session *cloud.Session, log func(function, text string, age time.Duration))) {
	synctest.Test(t, func(t *testing.T) {
		box := sandbox.Start(t, sim.Options{Seed: seed})
		session, admin := cloud.NewSession(cloud.Options{Dial: box.Dial}), cloudwatchlogs.NewFromConfig(box.Admin())
		defer session.Close()
		test(t, session, func(function, text string, age time.Duration) {
			group := new("/aws/lambda/" + function)
			_, _ = admin.CreateLogGroup(t.Context(), &cloudwatchlogs.CreateLogGroupInput{LogGroupName: group})
			_, _ = admin.CreateLogStream(t.Context(), &cloudwatchlogs.CreateLogStreamInput{LogGroupName: group, LogStreamName: new("s")})
			if _, err := admin.PutLogEvents(t.Context(), &cloudwatchlogs.PutLogEventsInput{
				LogGroupName: group, LogStreamName: new("s"),
				LogEvents: []types.InputLogEvent{{Message: new(text + "\n"), Timestamp: new(time.Now().Add(-age).UnixMilli())}},
			}); err != nil {
				t.Error(err)
			}
		})
	})
}

func TestFollowingShowsEachLineOnce(t *testing.T) {
	for _, seed := range []string{"", "1", "2", "3"} {
		play(t, seed, func(t *testing.T, session *cloud.Session, log func(string, string, time.Duration)) {
			log("a", "too old", 2*time.Hour)
			log("a", "second", time.Minute)
			log("b", "first", 2*time.Minute)
			time.Sleep(sim.MaxLag)
			time.AfterFunc(45*time.Second, func() { log("a", "third", 0) })
			time.AfterFunc(50*time.Second, func() { log("a", "late", 10*time.Second) })
			time.AfterFunc(90*time.Second, func() { log("c", "new group", 0) })
			ctx, cancel := context.WithTimeout(t.Context(), 150*time.Second)
			defer cancel()
			var got []string
			groups := []logs.Group{logs.OfFunction("a", ""), logs.OfFunction("b", ""), logs.OfFunction("c", "")}
			err := logs.Read(ctx, session, groups, unit.LogQuery{Since: time.Now().Add(-time.Hour), Follow: true}, func(line unit.LogLine) {
				got = append(got, line.Source+" "+line.Text)
			})
			if len(got) == 5 {
				slices.Sort(got[2:4]) // a slow read may get both at once
			}
			if want := []string{"b first", "a second", "a late", "a third", "c new group"}; !errors.Is(err, context.DeadlineExceeded) || !slices.Equal(got, want) {
				t.Errorf("seed %q: got %q and %v", seed, got, err)
			}
		})
	}
}

func TestTailIsTheLastLines(t *testing.T) {
	for _, seed := range []string{"", "1", "2", "3", "4", "5"} {
		play(t, seed, func(t *testing.T, session *cloud.Session, log func(string, string, time.Duration)) {
			stream := logs.Stream{Group: logs.OfFunction("a", ""), Name: "s"}
			if lines, err := stream.Tail(t.Context(), session, 3); err != nil || lines != nil {
				t.Errorf("got %q and %v from a stream that does not exist", lines, err)
			}
			for i := range 9 {
				log("a", fmt.Sprint(i), 0)
			}
			log("a", "panic\n\ttrace", 0)
			time.Sleep(sim.MaxLag)
			if lines, err := stream.Tail(t.Context(), session, 3); err != nil || !slices.Equal(lines, []string{"8", "panic", "\ttrace"}) {
				t.Errorf("seed %q: got %q and %v", seed, lines, err)
			}
		})
	}
}

func TestLinesArePassedOnPageByPage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		box := sandbox.Start(t, sim.Options{})
		session := cloud.NewSession(cloud.Options{Dial: box.Dial})
		defer session.Close()
		// Each group has lines at the odd or the even times, a page each, with an empty page after each.
		served := 0
		box.Mount("logs.us-east-1.amazonaws.com", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var in struct{ LogGroupName, NextToken string }
			_ = json.NewDecoder(r.Body).Decode(&in)
			page, _ := strconv.Atoi(in.NextToken)
			out := map[string]any{}
			if at := page + len(in.LogGroupName); page%2 == 0 {
				out["events"] = []map[string]any{{"eventId": fmt.Sprint(at), "timestamp": at, "message": fmt.Sprint(at)}}
				served++
			}
			if page < 5 {
				out["nextToken"] = fmt.Sprint(page + 1)
			}
			_ = json.NewEncoder(w).Encode(out)
		}))
		var got []string
		err := logs.Read(t.Context(), session, []logs.Group{{Name: "bb"}, {Name: "a"}}, unit.LogQuery{}, func(line unit.LogLine) {
			if got = append(got, line.Text); served > len(got)+1 {
				t.Errorf("%d lines were read before line %d was passed on", served, len(got))
			}
		})
		if want := []string{"1", "2", "3", "4", "5", "6"}; err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q and %v", got, err)
		}
	})
}
