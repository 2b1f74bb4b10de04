package serverless_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/firstgo-dev/firstgo/internal/sandbox/cfnsim/serverless"
	"github.com/firstgo-dev/firstgo/internal/sandbox/cfnsim/template"
)

// The wanted ids are those that aws-sam-translator gives this template.
func TestLogicalIDsAreSAMs(t *testing.T) {
	source, err := template.Parse([]byte(`
Resources:
  F:
    Type: AWS::Serverless::Function
    Stray: is dropped
    Properties:
      CodeUri: s3://code/f.zip
      Runtime: python3.13
      Handler: a.b
      MemorySize: 256
      Environment: {Variables: {A: b}}
      AutoPublishAlias: blue-1
      FunctionUrlConfig: {AuthType: NONE}
      Events:
        Get: {Type: HttpApi}
        Jobs: {Type: SQS, Properties: {Queue: "arn:q"}}
        Tick: {Type: Schedule, Properties: {Schedule: rate(1 day)}}`))
	if err != nil {
		t.Fatal(err)
	}
	expanded, err := serverless.Expand(&template.Evaluator{Template: source})
	if err := cmp.Or(err, template.Check(expanded)); err != nil {
		t.Fatal(err)
	}
	const want = "F FAliasblueD1 FGetPermission FJobs FRole FTick FTickPermission FURLInvokeAllowPublicAccess FUrl FUrlPublicPermissions " +
		"FVersion7cd972b491 ServerlessHttpApi ServerlessHttpApiApiGatewayDefaultStage"
	if got := strings.Join(template.Keys(template.MapAt(expanded, "Resources")), " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
