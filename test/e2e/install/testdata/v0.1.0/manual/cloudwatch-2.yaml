  - name: shop-errors
    cloudwatch:
      namespace: AWS/ApplicationELB
      metricName: HTTPCode_Target_5XX_Count
      dimensions: {LoadBalancer: app/shop/0123456789abcdef}
      stat: Sum
      unit: Count
    onEmpty: zero
    zeroIf: {metricName: RequestCount}
