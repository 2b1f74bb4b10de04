package logs

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	ecstypes "github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/firstgo-dev/firstgo/internal/cloud"
	"github.com/firstgo-dev/firstgo/internal/unit"
	"github.com/firstgo-dev/firstgo/internal/wait"
)

const (
	followPause = time.Second
	// lateness is how far behind the newest line another may arrive and still be shown.
	lateness = 30 * time.Second
)

// Group is a log group, or the part of one whose streams start with Prefix.
type Group struct {
	Name   string
	Prefix string
	// Region is empty for the session's own.
	Region string
	// Label is the Source of the group's lines.
	Label string
}

// OfFunction returns a Lambda function's group. custom is the LogGroup of its LoggingConfig, if it has one.
func OfFunction(name, custom string) Group {
	return Group{Name: cmp.Or(custom, "/aws/lambda/"+name), Label: name}
}

// OfContainer returns the group that a container logs to. It is false for any driver but awslogs.
func OfContainer(container ecstypes.ContainerDefinition) (Group, bool) {
	config := container.LogConfiguration
	if config == nil || config.LogDriver != ecstypes.LogDriverAwslogs || config.Options["awslogs-group"] == "" {
		return Group{}, false
	}
	group := Group{Name: config.Options["awslogs-group"], Region: config.Options["awslogs-region"], Label: aws.ToString(container.Name)}
	if prefix := config.Options["awslogs-stream-prefix"]; prefix != "" {
		group.Prefix = prefix + "/" + group.Label + "/"
	}
	return group, true
}

// Exists reports whether the log group has been made.
func (g Group) Exists(ctx context.Context, session *cloud.Session) (bool, error) {
	client, err := g.client(ctx, session)
	if err != nil {
		return false, err
	}
	input := &cloudwatchlogs.DescribeLogGroupsInput{LogGroupNamePrefix: &g.Name}
	for pages := cloudwatchlogs.NewDescribeLogGroupsPaginator(client, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return false, err
		}
		for _, group := range page.LogGroups {
			if aws.ToString(group.LogGroupName) == g.Name {
				return true, nil
			}
		}
	}
	return false, nil
}

// Read passes on the lines of groups in order of time. A group that does not
// exist has none. With query.Follow it goes on until ctx ends.
func Read(ctx context.Context, session *cloud.Session, groups []Group, query unit.LogQuery, each func(unit.LogLine)) error {
	var readers []*groupReader
	for _, group := range groups {
		at := slices.IndexFunc(readers, func(r *groupReader) bool {
			return r.Name == group.Name && r.Prefix == group.Prefix && r.Region == group.Region
		})
		if at >= 0 {
			readers[at].Label = group.Name // shared, so the lines may be anyone's
			continue
		}
		readers = append(readers, &groupReader{Group: group, from: query.Since, seen: map[string]time.Time{}})
	}
	for {
		var lines []unit.LogLine
		for _, reader := range readers {
			fresh, err := reader.next(ctx, session)
			if err != nil && (!query.Follow || !cloud.Transient(err)) {
				return err
			}
			lines = append(lines, fresh...)
		}
		slices.SortStableFunc(lines, func(a, b unit.LogLine) int { return a.Time.Compare(b.Time) })
		for _, line := range lines {
			each(line)
		}
		if !query.Follow {
			return nil
		}
		if err := wait.Sleep(ctx, followPause); err != nil {
			return err
		}
	}
}

// groupReader reads a group again and again, and returns each line once.
type groupReader struct {
	Group
	from time.Time
	seen map[string]time.Time // by event id
}

func (r *groupReader) next(ctx context.Context, session *cloud.Session) ([]unit.LogLine, error) {
	client, err := r.client(ctx, session)
	if err != nil {
		return nil, err
	}
	input := &cloudwatchlogs.FilterLogEventsInput{LogGroupName: &r.Name, StartTime: aws.Int64(max(0, r.from.UnixMilli()))}
	if r.Prefix != "" {
		input.LogStreamNamePrefix = &r.Prefix
	}
	var lines []unit.LogLine
	for pages := cloudwatchlogs.NewFilterLogEventsPaginator(client, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return lines, unlessAbsent(err)
		}
		for _, event := range page.Events {
			id, at := aws.ToString(event.EventId), time.UnixMilli(aws.ToInt64(event.Timestamp))
			if _, shown := r.seen[id]; !shown {
				r.seen[id] = at
				lines = append(lines, unit.LogLine{Time: at, Source: r.source(aws.ToString(event.LogStreamName)), Text: textOf(event.Message)})
			}
		}
	}
	for _, line := range lines {
		// A line dated in the future must not hide those that come before it.
		if from := slices.MinFunc([]time.Time{line.Time, time.Now()}, time.Time.Compare).Add(-lateness); from.After(r.from) {
			r.from = from
		}
	}
	maps.DeleteFunc(r.seen, func(_ string, at time.Time) bool { return at.UnixMilli() < r.from.UnixMilli() })
	return lines, nil
}

// source tells one task's lines from another's.
func (r *groupReader) source(stream string) string {
	if strings.HasSuffix(r.Prefix, "/") {
		return fmt.Sprintf("%s/%.8s", r.Label, path.Base(stream))
	}
	return r.Label
}
