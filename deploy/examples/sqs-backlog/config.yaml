# The work in an SQS queue: messages that wait, plus those being handled. Counting only the first
# would scale down while the workers are busy.
apiVersion: plumbline/v1
backends:
  - name: aws
    cloudwatch:
      region: eu-central-1
metrics:
  - name: sqs-backlog
    cloudwatch:
      expression: visible + inFlight
      inputs:
        visible:
          namespace: AWS/SQS
          metricName: ApproximateNumberOfMessagesVisible
          dimensions: {QueueName: "<<queue>>"}
          stat: Maximum
          unit: Count
          # SQS stops publishing after six idle hours. A backlog that goes silent stays an error.
          onEmpty: zero
          zeroIf: lastWasZero
        inFlight:
          namespace: AWS/SQS
          metricName: ApproximateNumberOfMessagesNotVisible
          dimensions: {QueueName: "<<queue>>"}
          stat: Maximum
          unit: Count
          onEmpty: zero
          zeroIf: lastWasZero
