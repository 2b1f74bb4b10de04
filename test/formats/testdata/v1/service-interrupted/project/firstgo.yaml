version: 1
units:
  app:
    ecs: {cluster: prod, service: app, task_definition: task.json, service_definition: service.json}
