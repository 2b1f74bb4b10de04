# Stands in for the stack that `copilot svc deploy` made, cut down to what firstgo reads. It is for the sandbox only.
AWSTemplateFormatVersion: 2010-09-09
Metadata:
  Manifest: |
    name: api
    type: Load Balanced Web Service

    image:
      build: api/Dockerfile
      port: 80
    http:
      path: /

    cpu: 256
    memory: 512
    count:
      range: 1-10
      cpu_percentage: 70

    variables:
      LOG_LEVEL: debug

    environments:
      prd:
        variables:
          LOG_LEVEL: info
Parameters:
  AppName: {Type: String, Default: shop}
  EnvName: {Type: String, Default: prd}
  WorkloadName: {Type: String, Default: api}
  ContainerImage: {Type: String, Default: "nginx:stable"}
  TaskCPU: {Type: String, Default: "256"}
  TaskMemory: {Type: String, Default: "512"}
  TaskCount: {Type: Number, Default: 1}
Resources:
  LogGroup:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /copilot/${AppName}-${EnvName}-${WorkloadName}
  TaskDefinition:
    Type: AWS::ECS::TaskDefinition
    Properties:
      Family: !Sub ${AppName}-${EnvName}-${WorkloadName}
      NetworkMode: awsvpc
      RequiresCompatibilities: [FARGATE]
      Cpu: !Ref TaskCPU
      Memory: !Ref TaskMemory
      ExecutionRoleArn: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/shop-prd-api-ExecutionRole
      ContainerDefinitions:
        - Name: !Ref WorkloadName
          Image: !Ref ContainerImage
          PortMappings:
            - ContainerPort: 80
          Environment:
            - Name: COPILOT_ENVIRONMENT_NAME
              Value: !Ref EnvName
            - Name: LOG_LEVEL
              Value: "info"
          LogConfiguration:
            LogDriver: awslogs
            Options:
              awslogs-region: !Ref AWS::Region
              awslogs-group: !Ref LogGroup
              awslogs-stream-prefix: copilot
  TargetGroup:
    Type: AWS::ElasticLoadBalancingV2::TargetGroup
    Properties: {Port: 80, Protocol: HTTP, TargetType: ip, VpcId: vpc-0123456789abcdef0}
  DynamicDesiredCountAction:
    Type: Custom::DynamicDesiredCountFunction
    Properties:
      ServiceToken: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:count
      Cluster: !ImportValue shop-prd-ClusterId
      DefaultDesiredCount: !Ref TaskCount
      UpdateID: first
  Service:
    Type: AWS::ECS::Service
    Properties:
      Cluster: !ImportValue shop-prd-ClusterId
      TaskDefinition: !Ref TaskDefinition
      DesiredCount: !GetAtt DynamicDesiredCountAction.DesiredCount
      LaunchType: FARGATE
      DeploymentConfiguration:
        DeploymentCircuitBreaker: {Enable: true, Rollback: true}
      NetworkConfiguration:
        AwsvpcConfiguration:
          Subnets: [subnet-0123456789abcdef0]
      LoadBalancers:
        - ContainerName: !Ref WorkloadName
          ContainerPort: 80
          TargetGroupArn: !Ref TargetGroup
  AutoScalingTarget:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Properties:
      MinCapacity: 1
      MaxCapacity: 10
      ResourceId: !Sub
        - service/${Cluster}/${Service.Name}
        - Cluster: !ImportValue shop-prd-ClusterId
      ScalableDimension: ecs:service:DesiredCount
      ServiceNamespace: ecs
