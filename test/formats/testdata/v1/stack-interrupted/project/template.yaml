Transform: AWS::Serverless-2016-10-31
Resources:
  Api:
    Type: AWS::Serverless::Function
    Properties: {CodeUri: api, Runtime: python3.13, Handler: app.handler}
Outputs:
  Function: {Value: !Ref Api}
