apiVersion: v2
name: plumbline
description: Serves the external and custom metrics APIs to the HPA from Prometheus and CloudWatch
type: application
version: 0.2.0
appVersion: v0.2.0
kubeVersion: ">=1.27.0-0"
keywords: [autoscaling, hpa, metrics-adapter, prometheus, cloudwatch]
