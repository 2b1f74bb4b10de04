AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Two small functions behind an HTTP API

Parameters:
  Greeting:
    Type: String
    Default: Hello

Globals:
  Function:
    Runtime: python3.13
    Handler: app.handler

Resources:
  Greet:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: greet
      AutoPublishAlias: live
      AutoPublishAliasAllProperties: true
      Environment:
        Variables:
          GREETING: !Ref Greeting
      Events:
        Get:
          Type: HttpApi
          Properties: {Path: /greet, Method: GET}

  Clock:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: clock
      Events:
        Get:
          Type: HttpApi
          Properties: {Path: /clock, Method: GET}

Outputs:
  Url:
    Value: !Sub https://${ServerlessHttpApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}
