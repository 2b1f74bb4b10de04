package ecssim_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	secrettypes "github.com/aws/aws-sdk-go-v2/service/secretsmanager/types"

	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
	"github.com/firstgo-dev/firstgo/internal/sandbox/ssmsim"
)

// template has the shape of an autoscaled Copilot service.
const template = `
Parameters:
  Image: {Type: String}
  Exit: {Type: String, Default: ""}
  Breaker: {Type: String, Default: "true"}
  Secret: {Type: String, Default: /tagged}
  UpdateID: {Type: String, Default: first}
Resources:
  Logs:
    Type: AWS::Logs::LogGroup
    Properties: {LogGroupName: /stack, RetentionInDays: 30}
  Role:
    Type: AWS::IAM::Role
    Properties:
      Policies:
        - PolicyName: secrets
          PolicyDocument:
            Statement:
              - Effect: Allow
                Action: [ssm:GetParameters, secretsmanager:GetSecretValue]
                Resource: !Sub "arn:aws:*:${AWS::Region}:${AWS::AccountId}:*"
                Condition:
                  StringEquals: {"aws:ResourceTag/copilot-application": shop}
  Definition:
    Type: AWS::ECS::TaskDefinition
    Properties:
      Family: api
      Cpu: 256
      Memory: 512
      NetworkMode: awsvpc
      RequiresCompatibilities: [FARGATE]
      ExecutionRoleArn: !GetAtt Role.Arn
      ContainerDefinitions:
        - Name: app
          Image: !Ref Image
          PortMappings: [{ContainerPort: 80}]
          Environment: [{Name: FIRSTGO_SIM_EXIT, Value: !Ref Exit}]
          Secrets: [{Name: KEY, ValueFrom: !Ref Secret}]
          LogConfiguration:
            LogDriver: awslogs
            Options: {awslogs-group: !Ref Logs, awslogs-region: !Ref "AWS::Region", awslogs-stream-prefix: copilot}
  Targets:
    Type: AWS::ElasticLoadBalancingV2::TargetGroup
    Properties: {Port: 80, Protocol: HTTP, TargetType: ip}
  Count:
    Type: Custom::DynamicDesiredCountFunction
    Properties: {Cluster: default, DefaultDesiredCount: 1, UpdateID: !Ref UpdateID}
  Service:
    Type: AWS::ECS::Service
    Properties:
      ServiceName: api
      Cluster: default
      LaunchType: FARGATE
      TaskDefinition: !Ref Definition
      DesiredCount: !GetAtt Count.DesiredCount
      DeploymentConfiguration:
        DeploymentCircuitBreaker: {Enable: !Ref Breaker, Rollback: !Ref Breaker}
      NetworkConfiguration:
        AwsvpcConfiguration: {Subnets: [subnet-1]}
      LoadBalancers: [{ContainerName: app, ContainerPort: 80, TargetGroupArn: !Ref Targets}]
  Bounds:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Properties:
      MinCapacity: 1
      MaxCapacity: 10
      ResourceId: !Sub service/default/${Service.Name}
      ScalableDimension: ecs:service:DesiredCount
      ServiceNamespace: ecs
`

// stack executes a change set with parameters given as NAME=value, and lets a minute pass.
func (s scene) stack(kind types.ChangeSetType, parameters ...string) {
	s.box.With(func(scope sim.Scope) {
		ssmsim.Put(scope, ssmsim.Parameter{Name: "/tagged", Value: "x", Tags: map[string]string{"copilot-application": "shop"}})
		ssmsim.Put(scope, ssmsim.Parameter{Name: "/untagged", Value: "x"})
	})
	client := cfn.NewFromConfig(s.box.Admin())
	in := &cfn.CreateChangeSetInput{
		StackName: new("shop"), ChangeSetName: new("at" + strconv.FormatInt(time.Now().Unix(), 10)), ChangeSetType: kind,
		TemplateBody: new(template), Capabilities: []types.Capability{types.CapabilityCapabilityIam},
	}
	for _, pair := range parameters {
		key, value, _ := strings.Cut(pair, "=")
		in.Parameters = append(in.Parameters, types.Parameter{ParameterKey: &key, ParameterValue: &value})
	}
	id := must(client.CreateChangeSet(s.Context(), in)).Id
	time.Sleep(10 * time.Second)
	must(client.ExecuteChangeSet(s.Context(), &cfn.ExecuteChangeSetInput{ChangeSetName: id, DisableRollback: new(false)}))
	time.Sleep(time.Minute)
}

// stackIs checks the status, and that some event's reason has the words.
func (s scene) stackIs(status types.StackStatus, words string) {
	s.Helper()
	client, reasons := cfn.NewFromConfig(s.box.Admin()), ""
	for _, event := range must(client.DescribeStackEvents(s.Context(), &cfn.DescribeStackEventsInput{StackName: new("shop")})).StackEvents {
		if event.ResourceStatusReason != nil {
			reasons += *event.ResourceStatusReason + "\n"
		}
	}
	got := must(client.DescribeStacks(s.Context(), &cfn.DescribeStacksInput{StackName: new("shop")})).Stacks[0].StackStatus
	if got != status || !strings.Contains(reasons, words) {
		s.Errorf("got %s, want %s and %q in:\n%s", got, status, words, reasons)
	}
}

func TestAStackReplacesItsTaskDefinitionAndCleansUp(t *testing.T) {
	play(t, func(s scene) {
		s.stack("CREATE", "Image="+oldImage)
		s.stackIs("CREATE_COMPLETE", "")
		s.runs(1, oldDigest)
		s.stack("UPDATE", "Image="+newImage)
		s.stackIs("UPDATE_COMPLETE", "")
		s.runs(1, newDigest)
		if old := must(s.ecs.DescribeTaskDefinition(s.Context(), &ecs.DescribeTaskDefinitionInput{TaskDefinition: new("api:1")})); old.TaskDefinition.Status != "INACTIVE" {
			s.Error("the replaced revision is still active")
		}
		must(cfn.NewFromConfig(s.box.Admin()).DeleteStack(s.Context(), &cfn.DeleteStackInput{StackName: new("shop")}))
		time.Sleep(time.Minute)
		if s.runs(0, ""); s.truth().Status != "INACTIVE" {
			s.Error("the service outlives its stack")
		}
	})
}

func TestAStaleUpdateIDResetsAnAutoscaledCount(t *testing.T) {
	for updateID, want := range map[string]int{"first": 1, "second": 5} {
		play(t, func(s scene) {
			s.stack("CREATE", "Image="+oldImage)
			s.scale("api", 5)
			s.stack("UPDATE", "Image="+newImage, "UpdateID="+updateID)
			s.runs(want, newDigest)
		})
	}
}

func TestAFreshUpdateIDAloneReplacesNoTask(t *testing.T) {
	play(t, func(s scene) {
		s.stack("CREATE", "Image="+oldImage)
		s.scale("api", 5)
		before := *s.service().Deployments[0].UpdatedAt
		s.stack("UPDATE", "Image="+oldImage, "UpdateID=second")
		s.stackIs("UPDATE_COMPLETE", "")
		if s.runs(5, oldDigest); s.truth().Deployments != 1 || !s.service().Deployments[0].UpdatedAt.After(before) {
			s.Errorf("%+v", s.truth())
		}
	})
}

func TestTheBreakerFailsAStack(t *testing.T) {
	play(t, func(s scene) {
		s.stack("CREATE", "Image="+oldImage)
		s.stack("UPDATE", "Image="+newImage, "Exit=1")
		s.stackIs("UPDATE_ROLLBACK_COMPLETE", "Circuit Breaker was triggered")
		s.runs(1, oldDigest)
	})
	play(t, func(s scene) {
		s.stack("CREATE", "Image="+oldImage, "Exit=1")
		s.stackIs("ROLLBACK_COMPLETE", "Circuit Breaker was triggered")
	})
}

func TestWithNoBreakerAStackWaitsForHours(t *testing.T) {
	play(t, func(s scene) {
		s.stack("CREATE", "Image="+oldImage, "Breaker=false")
		s.stack("UPDATE", "Image="+newImage, "Breaker=false", "Exit=1")
		time.Sleep(170 * time.Minute)
		s.stackIs("UPDATE_IN_PROGRESS", "")
		time.Sleep(20 * time.Minute)
		s.stackIs("UPDATE_ROLLBACK_COMPLETE", "Exceeded attempts to wait")
		s.runs(1, oldDigest)
	})
}

func TestAnExecutionRoleReadsOnlySecretsWithItsTags(t *testing.T) {
	const secrets = "arn:aws:secretsmanager:us-east-1:123456789012:secret:"
	for from, readable := range map[string]bool{"/untagged": false, secrets + "untagged": false, secrets + "tagged:key::": true} {
		play(t, func(s scene) {
			client := secretsmanager.NewFromConfig(s.box.Admin())
			must(client.CreateSecret(s.Context(), &secretsmanager.CreateSecretInput{Name: new("untagged")}))
			tags := []secrettypes.Tag{{Key: new("copilot-application"), Value: new("shop")}}
			arn := must(client.CreateSecret(s.Context(), &secretsmanager.CreateSecretInput{Name: new("tagged"), Tags: tags})).ARN
			if got := must(client.DescribeSecret(s.Context(), &secretsmanager.DescribeSecretInput{SecretId: arn})); len(got.Tags) != 1 || *got.ARN != *arn {
				s.Errorf("described as %+v", got)
			}
			if s.stack("CREATE", "Image="+oldImage, "Secret="+from); readable {
				s.runs(1, oldDigest)
			} else if reason := *s.tasks("STOPPED")[0].StoppedReason; !strings.Contains(reason, "AccessDeniedException") {
				s.Errorf("%s: %s", from, reason)
			}
		})
	}
}
