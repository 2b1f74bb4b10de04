# Stands in for `copilot app init` and `copilot env deploy`. It is for the sandbox only.
AWSTemplateFormatVersion: 2010-09-09
Resources:
  Application:
    Type: AWS::SSM::Parameter
    Properties:
      Name: /copilot/applications/shop
      Type: String
      Value: !Sub '{"name": "shop", "account": "${AWS::AccountId}"}'
  Environment:
    Type: AWS::SSM::Parameter
    Properties:
      Name: /copilot/applications/shop/environments/prd
      Type: String
      Value: !Sub |
        {"app": "shop", "name": "prd", "region": "${AWS::Region}", "accountID": "${AWS::AccountId}",
         "managerRoleARN": "arn:${AWS::Partition}:iam::${AWS::AccountId}:role/shop-prd-EnvManagerRole",
         "executionRoleARN": "arn:${AWS::Partition}:iam::${AWS::AccountId}:role/shop-prd-CFNExecutionRole"}
  Repository:
    Type: AWS::ECR::Repository
    Properties:
      RepositoryName: shop/api
  Cluster:
    Type: AWS::ECS::Cluster
Outputs:
  ClusterId:
    Value: !Ref Cluster
    Export:
      Name: shop-prd-ClusterId
