version: 1
units:
  app:
    copilot: {environment: prd}
