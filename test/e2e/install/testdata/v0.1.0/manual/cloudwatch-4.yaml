  - name: all-queues
    cloudwatch:
      expression: >-
        SEARCH('{AWS/SQS,QueueName} MetricName="ApproximateNumberOfMessagesVisible"', 'Maximum')
    reduce: sum
  - name: one-queue
    cloudwatch:
      expression: >-
        SELECT MAX(ApproximateNumberOfMessagesVisible) FROM SCHEMA("AWS/SQS", QueueName)
        WHERE QueueName = '<<queue>>'
