x-queue: &queue
  namespace: AWS/SQS
  metricName: ApproximateNumberOfMessagesVisible
  stat: Maximum
  unit: Count
x-careful: &careful {max: 1000, cacheFor: 30s}
backends:
  - {name: aws, cloudwatch: {region: eu-west-1}}
metrics:
  - name: orders
    <<: *careful
    cloudwatch: {<<: *queue, dimensions: {QueueName: orders}}
  - name: refunds
    max: 10
    <<: [*careful]
    cloudwatch: {<<: *queue, dimensions: {QueueName: refunds}, stat: Average}
