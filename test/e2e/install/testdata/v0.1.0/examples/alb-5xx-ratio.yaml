# The percentage of a load balancer's requests that its targets answered with a 5XX.
apiVersion: plumbline/v1
backends:
  - name: aws
    cloudwatch:
      region: eu-central-1
metrics:
  - name: shop-5xx-percent
    namespaces: [shop]
    cloudwatch:
      expression: IF(requests > 0, 100 * errors / requests, 0)
      inputs:
        errors:
          namespace: AWS/ApplicationELB
          metricName: HTTPCode_Target_5XX_Count
          dimensions: {LoadBalancer: app/shop/0123456789abcdef}
          stat: Sum
          unit: Count
          # Published only when it is not zero, so a minute with requests and no count had no errors.
          onEmpty: zero
          zeroIf: {metricName: RequestCount}
        requests:
          namespace: AWS/ApplicationELB
          metricName: RequestCount
          dimensions: {LoadBalancer: app/shop/0123456789abcdef}
          stat: Sum
          unit: Count
