AWSTemplateFormatVersion: "2010-09-09"
Description: A network, a cluster and a queue for the worker

Parameters:
  Prefix:
    Type: String
  RetentionDays:
    Type: Number

Resources:
  Cluster:
    Type: AWS::ECS::Cluster
    Properties:
      ClusterName: !Ref Prefix

  Jobs:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 60

  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /${Prefix}/worker
      RetentionInDays: !Ref RetentionDays

  ExecutionRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: ecs-tasks.amazonaws.com}}
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AmazonECSTaskExecutionRolePolicy

  Network:
    Type: AWS::EC2::VPC
    Properties: {CidrBlock: 10.0.0.0/24}
  Subnet:
    Type: AWS::EC2::Subnet
    Properties: {VpcId: !Ref Network, CidrBlock: 10.0.0.0/24}
  Gateway:
    Type: AWS::EC2::InternetGateway
  Attachment:
    Type: AWS::EC2::VPCGatewayAttachment
    Properties: {VpcId: !Ref Network, InternetGatewayId: !Ref Gateway}
  Routes:
    Type: AWS::EC2::RouteTable
    Properties: {VpcId: !Ref Network}
  WayOut:
    Type: AWS::EC2::Route
    DependsOn: Attachment
    Properties: {RouteTableId: !Ref Routes, DestinationCidrBlock: 0.0.0.0/0, GatewayId: !Ref Gateway}
  SubnetRoutes:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties: {RouteTableId: !Ref Routes, SubnetId: !Ref Subnet}

Outputs:
  Cluster:
    Value: !Ref Cluster
  ExecutionRole:
    Value: !GetAtt ExecutionRole.Arn
  LogGroup:
    Value: !Ref Logs
  QueueUrl:
    Value: !Ref Jobs
  Region:
    Value: !Ref AWS::Region
  Subnet:
    Value: !Ref Subnet
