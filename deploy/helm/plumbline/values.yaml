# No image is published: build one from the Dockerfile, push it, and name it here.
image:
  repository: plumbline
  # The chart's appVersion if empty.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The adapter's configuration, as a mapping or as text (--set-file config=config.yaml).
# Give the configuration itself, and not a ConfigMap around it, so that the chart sees what to permit.
# In a mapping, quote values such as 1.10 and yes, which Helm would change. Text keeps its line numbers.
# It is never run as a template. A change takes effect without a restart.
config:

# A ConfigMap of your own, in the release's namespace, in place of config.
existingConfigMap:
  name: ""
  key: config.yaml

# The metrics APIs to serve. Leave out external if KEDA or Datadog serves it. Add resource to serve
# CPU and memory in place of metrics-server.
apis: [external, custom]

apiService:
  # Set to false to start the adapter before the cluster is switched over to it.
  create: true
  # The Services, as NAMESPACE/NAME, whose APIServices this release may take.
  takeOverFrom: []
  annotations: {}
  # Who makes the APIServices and a generated certificate: chart, adapter, or auto. The chart must
  # read the cluster for that, so auto means the adapter under `helm template` and Argo CD.
  # rbac.create=false implies chart.
  managedBy: auto

# Metrics in ConfigMaps labelled plumbline/metrics=true, each for its own namespace.
watchConfigMaps: false
# The ExternalMetric objects of k8s-cloudwatch-adapter, and the roles that they may name.
watchExternalMetrics: false
externalMetricsAllowedRoles: []
# The HPA annotations of kube-metrics-adapter. Give its --prometheus-server in extraArgs.
watchHPAAnnotations: false
# Lets those objects and annotations read a backend that has no tenants block, and so any namespace's
# data. Without one of the two, the adapter refuses to start.
unconfinedImports: false

# On the pod's loopback address, for kubectl port-forward. With hostNetwork, any process on the node
# can read it.
debugPage:
  enabled: false
  port: 8080

# Further flags. One that has a value of its own in this file is refused.
extraArgs: []
env: []
envFrom: []
extraVolumes: []
extraVolumeMounts: []

tls:
  # generated: made once, and kept by upgrades. The CA's key is not stored.
  # certManager: issued and renewed by cert-manager.
  # secret: your own.
  source: generated
  certManager:
    # An issuer that fills in ca.crt. If empty, the chart makes a CA of its own.
    issuerRef: {}
  secret:
    # Holds tls.crt and tls.key for SERVICE.NAMESPACE.svc, and their CA as ca.crt.
    name: ""
    # The CA, as PEM. If empty, it is read from the Secret.
    caBundle: ""

rbac:
  create: true
  # Resources to list and watch besides those that config names, such as pods or
  # ingresses.networking.k8s.io: for the custom metrics of existingConfigMap and of teams.
  resources: []

serviceAccount:
  create: true
  # The release's full name if empty.
  name: ""
  # For IRSA: {eks.amazonaws.com/role-arn: ...}. EKS Pod Identity needs none.
  annotations: {}

replicas: 2
strategy:
  type: RollingUpdate
  rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# GOMEMLIMIT is set to 90% of the memory limit, and the adapter chooses GOGC. env overrides both.
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}

# After SIGTERM a pod goes on answering for this long, while kube-apiserver learns that it is leaving.
shutdownDelaySeconds: 10
# At least 10 more than the delay, for the requests under way.
terminationGracePeriodSeconds: 30

# kube-apiserver must reach the pods on this port.
port: 6443
# For a control plane that cannot reach pod addresses, such as EKS with an overlay network.
# Each replica then needs a node of its own, and a rollout stops an old pod first. The restricted
# Pod Security Standard forbids it.
hostNetwork: false
service:
  port: 443
  annotations: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

fullnameOverride: ""
commonLabels: {}
# On every object of the chart. Pods have podAnnotations.
commonAnnotations: {}
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}
# If empty, the pods are spread over nodes and zones where that is possible.
topologySpreadConstraints: []

# Admits only the secure port.
networkPolicy:
  enabled: false
  # Who may reach the secure port: anyone if empty. A list must include kube-apiserver.
  from: []
  # Egress is unrestricted if empty. Rules must allow DNS, kube-apiserver and each backend.
  egress: []

# The next two need the Prometheus Operator.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
  relabelings: []
  metricRelabelings: []
prometheusRule:
  enabled: false
  labels: {}
  # Names of alerts to leave out.
  disabled: []

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}

# Further manifests. A mapping is taken as it is, and a string is run as a template.
extraObjects: []
