version: 1

environments:
  dev:
    region: us-east-1
  prod:
    region: us-east-1

units:
  conventions:
    terraform:
      dir: conventions
      workspace: ${env}
      variables:
        environment: ${env}

  backend:
    sam:
      template: backend/template.yaml
      stack: ${conventions.prefix}-backend # another unit's output, and so a dependency
      capabilities: [CAPABILITY_IAM]
      parameters:
        Prefix: ${conventions.prefix}
        RetentionDays: ${conventions.retention_days}

  worker:
    ecs:
      cluster: ${backend.Cluster}
      service: worker
      task_definition: worker/task.json
      service_definition: worker/service.json
      vars:
        prefix: ${conventions.prefix}
        region: ${backend.Region}
        role: ${backend.ExecutionRole}
        logs: ${backend.LogGroup}
        queue: ${backend.QueueUrl}
        subnet: ${backend.Subnet}
      images:
        app:
          from: busybox:1.37
