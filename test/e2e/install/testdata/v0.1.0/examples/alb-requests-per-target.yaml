# Requests per minute to one target group, which the HPA divides among its pods.
#
# RequestCountPerTarget would need a Value target. The HPA multiplies that by the current number of
# pods at each sync, so it overshoots during the minutes that CloudWatch lags.
apiVersion: plumbline/v1
backends:
  - name: aws
    cloudwatch:
      region: eu-central-1
metrics:
  - name: shop-requests-per-minute
    namespaces: [shop]
    cloudwatch:
      namespace: AWS/ApplicationELB
      metricName: RequestCount
      # These values hold slashes, so they cannot come from an HPA's selector.
      dimensions:
        LoadBalancer: app/shop/0123456789abcdef
        TargetGroup: targetgroup/shop/fedcba9876543210
      stat: Sum
      unit: Count
    # A minute without a count is a quiet one, as long as the target group still reports.
    onEmpty: zero
    zeroIf: {metricName: HealthyHostCount, stat: Maximum}
