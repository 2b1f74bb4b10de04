package sandbox_test

import (
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
	lambdatypes "github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/firstgo-dev/firstgo/internal/sandbox/ecrsim"
	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
)

const application = `
Transform: AWS::Serverless-2016-10-31
Parameters:
  Code: {Type: String}
  Trouble: {Type: String, Default: ""}
Globals:
  Function: {Runtime: python3.13, Handler: app.handler, Environment: {Variables: {A: global}}}
Resources:
  Deps:
    Type: AWS::Serverless::LayerVersion
    Properties: {ContentUri: s3://code/layer.zip}
  Hello:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: hello
      CodeUri: {Bucket: code, Key: !Ref Code}
      AutoPublishAlias: live
      Layers: [!Ref Deps]
      Environment: {Variables: {B: own}}
      Events: {Get: {Type: Api, Properties: {Path: /, Method: get}}}
  Last:
    Type: AWS::SQS::Queue
    Metadata: {After: !Ref Hello.Alias, Sandbox: {Fail: !Ref Trouble}}
Outputs:
  URL: {Value: !Sub "https://${ServerlessRestApi}.execute-api.${AWS::Region}.amazonaws.com/${ServerlessRestApi.Stage}"}
  Version: {Value: !GetAtt Hello.Version.Version}
  Layer: {Value: !Sub "${Deps}"}
`

func (s *scene) deployHello() {
	for _, name := range []string{"layer", "one", "two"} {
		s.put(name+".zip", string(zipOf(name)))
	}
	set := s.plan("app", application, "Code=one.zip")
	s.equal(changes(set), "Add Deps#, Add Hello, Add HelloAliaslive, Add HelloGetPermissionProd, Add HelloRole, Add HelloVersion#, Add Last, "+
		"Add ServerlessRestApi, Add ServerlessRestApiDeployment#, Add ServerlessRestApiProdStage")
	if status := s.run(set); status != "CREATE_COMPLETE" {
		s.Fatal(s.history("app"))
	}
}

func (s *scene) function(name string) *lambdatypes.FunctionConfiguration {
	return must(s.lambda.GetFunction(s.ctx, &lambda.GetFunctionInput{FunctionName: &name})).Configuration
}

func TestSAMFunctionsRunTheBytesInS3(t *testing.T) {
	play(t, func(s *scene) {
		s.deployHello()
		live := s.function(s.physicalID("app", "HelloAliaslive"))
		s.equal([]any{*live.CodeSha256, *live.Version, live.State, live.Environment.Variables}, []any{sha(zipOf("one")), 1, "Active", "map[A:global B:own]"})
		s.equal(*must(s.lambda.GetLayerVersionByArn(s.ctx, &lambda.GetLayerVersionByArnInput{Arn: new(s.output("app", "Layer"))})).Content.CodeSha256, sha(zipOf("layer")))
		s.has(s.output("app", "URL"), ".execute-api.us-east-1.amazonaws.com/Prod")
		s.equal(s.plan("app", application, "Code").Status, "FAILED")

		set := s.plan("app", application, "Code=two.zip")
		s.equal(changes(set), "Add HelloVersion#, Modify Hello False, Modify HelloAliaslive False, Remove HelloVersion#")
		s.equal(s.run(set), "UPDATE_COMPLETE")
		s.equal(*s.function("hello:live").CodeSha256, sha(zipOf("two")))
		s.equal(*s.function("hello:1").CodeSha256, sha(zipOf("one")))
		s.equal(s.output("app", "Version"), 2)

		s.equal(s.deploy("app", application, "Code=one.zip", "Trouble=yes"), "UPDATE_ROLLBACK_COMPLETE")
		s.equal([]string{*s.function("hello").CodeSha256, *s.function("hello:live").Version}, []string{sha(zipOf("two")), "2"})
		s.equal(s.deploy("app", application, "Code=one.zip"), "UPDATE_COMPLETE")

		s.put("text.zip", "not a zip")
		s.deploy("app", application, "Code=absent.zip")
		s.deploy("app", application, "Code=text.zip")
		s.has(s.history("app"), "Hello UPDATE_FAILED", "NoSuchKey", "Hello UPDATE_FAILED", "Could not unzip")
	})
}

func TestTransformFaultsFailTheChangeSet(t *testing.T) {
	play(t, func(s *scene) {
		local := strings.Replace(application, "s3://code/layer.zip", "./layer", 1)
		s.has(*s.plan("app", local, "Code=x").StatusReason, "[Deps] is invalid", "'ContentUri' is not a valid S3 Uri")
		in := s.input("app", application, "Code=x")
		in.Capabilities = nil
		s.equal(*s.planned(in).StatusReason, "Requires capabilities : [CAPABILITY_IAM]")

		s.put("app.template", application)
		in = s.input("top", "Transform: AWS::Serverless-2016-10-31\nResources: {App: {Type: AWS::Serverless::Application, Properties: {Location: 'https://s3.amazonaws.com/code/app.template', Parameters: {Code: x}}}}")
		in.Capabilities = in.Capabilities[:1]
		s.equal(*s.planned(in).StatusReason, "Requires capabilities : [CAPABILITY_AUTO_EXPAND]")
	})
}

func TestLoopsAndIncludes(t *testing.T) {
	const body = `
Transform: AWS::LanguageExtensions
Parameters: {Names: {Type: CommaDelimitedList}}
Resources:
  Fn::Transform: {Name: AWS::Include, Parameters: {Location: s3://code/more.yaml}}
  Fn::ForEach::Each:
    - N
    - !Ref Names
    - P&{N}: {Type: AWS::SSM::Parameter, Properties: {Name: !Ref N, Type: String, Value: !Sub "is ${N}"}}`
	play(t, func(s *scene) {
		s.put("more.yaml", "Included: {Type: AWS::SNS::Topic}")
		set := s.plan("loops", body, "Names=a-1, b")
		s.equal(changes(set), "Add Included, Add Pa1, Add Pb")
		s.run(set)
		s.equal(s.parameter("a-1"), "is a-1")
		previous := s.input("loops", "", "Names=c")
		previous.TemplateBody, previous.UsePreviousTemplate = nil, new(true)
		s.equal(s.planned(previous).Status, "FAILED") // the loop is not unrolled again
	})
}

func TestCodeChangedBehindAStacksBack(t *testing.T) {
	play(t, func(s *scene) {
		s.deployHello()
		update := &lambda.UpdateFunctionCodeInput{FunctionName: new("hello"), ZipFile: zipOf("hotfix"), Publish: true}
		s.equal(*must(s.lambda.UpdateFunctionCode(s.ctx, update)).Version, 2)
		s.equal(s.function("hello").LastUpdateStatus, "InProgress")
		s.has(failure(s.lambda.UpdateFunctionCode(s.ctx, update)), "ResourceConflictException")
		s.equal(s.plan("app", application, "Code").Status, "FAILED")
		update.RevisionId = new("stale")
		s.has(failure(s.lambda.UpdateFunctionCode(s.ctx, update)), "PreconditionFailedException")

		invoked := must(s.lambda.Invoke(s.ctx, &lambda.InvokeInput{FunctionName: new("hello"), Qualifier: new("live"), Payload: []byte("[1]")}))
		s.has(*invoked.ExecutedVersion+string(invoked.Payload), "1{", sha(zipOf("one")), "simulated")
		must(s.lambda.UpdateAlias(s.ctx, &lambda.UpdateAliasInput{
			FunctionName: new("hello"), Name: new("live"), FunctionVersion: new("2"),
			RoutingConfig: &lambdatypes.AliasRoutingConfiguration{AdditionalVersionWeights: map[string]float64{"1": 0.1}},
		}))
		alias := must(s.lambda.GetAlias(s.ctx, &lambda.GetAliasInput{FunctionName: new("hello"), Name: new("live")}))
		s.equal([]any{*alias.FunctionVersion, alias.RoutingConfig.AdditionalVersionWeights}, "[2 map[1:0.1]]")

		s.Inject(sim.Fault{Action: "lambda:GetFunction", Lag: time.Second})
		s.lambda = lambda.NewFromConfig(s.Config())
		s.equal(*s.function("hello:live").CodeSha256, sha(zipOf("one")))
		s.equal(*s.function("hello:live").CodeSha256, sha(zipOf("hotfix")))
		s.has(failure(s.lambda.GetFunction(s.ctx, &lambda.GetFunctionInput{FunctionName: new("hello:9")})), "ResourceNotFoundException")
	})
}

func TestAnImageTagIsResolvedOnce(t *testing.T) {
	const body = `
Transform: AWS::Serverless-2016-10-31
Parameters: {Image: {Type: String}}
Resources: {F: {Type: AWS::Serverless::Function, Properties: {FunctionName: f, PackageType: Image, ImageUri: !Ref Image}}}`
	play(t, func(s *scene) {
		var uri, first string
		s.With(func(scope sim.Scope) {
			uri, first = ecrsim.URI(scope, "app"), must(ecrsim.Put(scope, "app", "v1", "amd64", "A=1"))
			must(ecrsim.Put(scope.In(scope.Account, "eu-west-1"), "app", "v1", "amd64"))
		})
		s.deploy("image", body, "Image="+uri+":v1")
		s.With(func(scope sim.Scope) { must(ecrsim.Put(scope, "app", "v1", "amd64", "A=2")) })
		s.equal(*must(s.lambda.GetFunction(s.ctx, &lambda.GetFunctionInput{FunctionName: new("f")})).Code.ResolvedImageUri, uri+"@"+first)
		for _, bad := range []string{uri + ":absent", "docker.io/library/python", strings.Replace(uri, "us-east-1", "eu-west-1", 1) + ":v1"} {
			s.equal(s.deploy("image", body, "Image="+bad), "UPDATE_ROLLBACK_COMPLETE")
		}
	})
}
