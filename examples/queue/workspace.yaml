# A FIFO queue for an application, whose URL appears in the Secret greetings-outputs.
# Deleting this destroys the queue. See README.md.
apiVersion: app.terraform.io/v1alpha1
kind: Workspace
metadata:
  name: greetings
spec:
  organization: main
  secretsMountPath: /tmp/secrets
  module:
    source: localterraform.com/main/queue/aws
    version: 1.0.0
  outputs:
    - key: url
      moduleOutputName: url
  variables:
    - key: name
      value: greetings.fifo
      sensitive: false
      environmentVariable: false
    - key: fifo_queue
      value: "true"
      sensitive: false
      environmentVariable: false
    - key: AWS_REGION
      value: us-east-1
      sensitive: false
      environmentVariable: true
    - key: AWS_ACCESS_KEY_ID
      valueFrom:
        secretKeyRef: {name: aws, key: AWS_ACCESS_KEY_ID}
      sensitive: true
      environmentVariable: true
    - key: AWS_SECRET_ACCESS_KEY
      valueFrom:
        secretKeyRef: {name: aws, key: AWS_SECRET_ACCESS_KEY}
      sensitive: true
      environmentVariable: true
