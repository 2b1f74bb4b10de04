version: 1
units:
  app:
    terraform: {dir: ., tool: tofu}
