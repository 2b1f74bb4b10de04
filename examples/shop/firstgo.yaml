version: 1
units:
  infra:
    sam:
      stack: shop-infra
      template: infra/template.yaml
      capabilities: [CAPABILITY_IAM]
  api:
    ecs:
      cluster: ${infra.Cluster}
      service: api
      task_definition: api/task.json
      service_definition: api/service.json
      vars:
        execution_role: ${infra.ExecutionRole}
        log_group: ${infra.LogGroup}
        region: ${infra.Region}
        security_group: ${infra.TaskSecurityGroup}
        subnets: ${infra.Subnets}
        target_group: ${infra.TargetGroup}
      images:
        app:
          go: ./api
          repository: ${infra.Repository}
