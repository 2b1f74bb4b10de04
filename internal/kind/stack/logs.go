package stack

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/logs"
	"github.com/firstgo-dev/firstgo/internal/unit"
)

// Logs implements unit.Logger, for the stack's functions and services.
func (s *Stack) Logs(ctx context.Context, query unit.LogQuery, each func(unit.LogLine)) error {
	client, live, err := s.live(ctx)
	if err != nil {
		return err
	}
	if !live.Deployed() {
		return diag.New("not-deployed", "stack %s has not been deployed", s.settings.Stack)
	}
	resources, err := client.Resources(ctx, live.ID)
	if err != nil {
		return err
	}
	config, err := s.aws.Config(ctx)
	if err != nil {
		return err
	}
	var groups []logs.Group
	for _, resource := range resources {
		if service, found := serviceAt(s.aws, resource.PhysicalID); found && resource.Type == serviceType {
			own, err := service.LogGroups(ctx)
			if err != nil {
				return err
			}
			groups = append(groups, own...)
		} else if resource.Type == functionType && resource.PhysicalID != "" {
			reply, err := lambda.NewFromConfig(config).GetFunction(ctx, &lambda.GetFunctionInput{FunctionName: &resource.PhysicalID})
			if err != nil {
				return err
			}
			custom := ""
			if reply.Configuration != nil && reply.Configuration.LoggingConfig != nil {
				custom = aws.ToString(reply.Configuration.LoggingConfig.LogGroup)
			}
			group := logs.OfFunction(resource.PhysicalID, custom)
			group.Label = resource.Path
			groups = append(groups, group)
		}
	}
	if len(groups) == 0 {
		return diag.Input("unsupported", "stack %s has no function or service, and so no logs", live.Name)
	}
	return logs.Read(ctx, s.aws, groups, query, each)
}
