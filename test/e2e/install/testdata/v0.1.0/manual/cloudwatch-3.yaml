  - name: backlog
    cloudwatch:
      expression: visible + inFlight
      inputs:
        visible: &queue
          namespace: AWS/SQS
          metricName: ApproximateNumberOfMessagesVisible
          dimensions: {QueueName: orders}
          stat: Maximum
          unit: Count
        inFlight: {<<: *queue, metricName: ApproximateNumberOfMessagesNotVisible}
