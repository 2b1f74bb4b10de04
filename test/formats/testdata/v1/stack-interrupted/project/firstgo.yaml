version: 1
units:
  app:
    sam: {stack: app, capabilities: [CAPABILITY_IAM]}
