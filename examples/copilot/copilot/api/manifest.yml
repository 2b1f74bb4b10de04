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
