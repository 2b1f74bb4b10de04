name: app
type: Backend Service
image: {location: "123456789012.dkr.ecr.us-east-1.amazonaws.com/app/app:take-2"}
count: 1
variables: {NAME: take-2}
