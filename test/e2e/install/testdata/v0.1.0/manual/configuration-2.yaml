x-queue: &queue
  namespace: AWS/SQS
  metricName: ApproximateNumberOfMessagesVisible
  stat: Maximum
  unit: Count
metrics:
  - name: orders
    cloudwatch: {<<: *queue, dimensions: {QueueName: orders}}
  - name: refunds
    cloudwatch: {<<: *queue, dimensions: {QueueName: refunds}}
