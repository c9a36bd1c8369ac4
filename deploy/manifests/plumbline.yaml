# Rendered from the Helm chart by `make manifests`. See docs/install.md.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: plumbline
  namespace: "plumbline"
  labels:
    app.kubernetes.io/instance: plumbline
    app.kubernetes.io/name: plumbline
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plumbline
  labels:
    app.kubernetes.io/instance: plumbline
    app.kubernetes.io/name: plumbline
rules:
  # Which HPAs read a metric.
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  # How many of a workload's pods are ready, by which a Value target multiplies.
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [list, watch]
  # A workload's size, for fallbacks and per-replica metrics.
  - apiGroups: ["*"]
    resources: ["*/scale"]
    verbs: [get]
  # The live objects that metrics describe.
  - apiGroups: [""]
    resources: ["pods"]
    verbs: [list, watch]
---
# Bound to nobody: its holder sees the queries and values of every namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plumbline-viewer
  labels:
    app.kubernetes.io/instance: plumbline
    app.kubernetes.io/name: plumbline
rules:
  - nonResourceURLs: [/debug/queries, /metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plumbline
  labels:
    app.kubernetes.io/instance: plumbline
    app.kubernetes.io/name: plumbline
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: plumbline
subjects:
  - kind: ServiceAccount
    name: plumbline
    namespace: "plumbline"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plumbline-auth-delegator
  labels:
    app.kubernetes.io/instance: plumbline
    app.kubernetes.io/name: plumbline
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:auth-delegator
subjects:
  - kind: ServiceAccount
    name: plumbline
    namespace: "plumbline"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: plumbline-auth-reader
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: plumbline
    app.kubernetes.io/name: plumbline
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: extension-apiserver-authentication-reader
subjects:
  - kind: ServiceAccount
    name: plumbline
    namespace: "plumbline"
---
apiVersion: v1
kind: Service
metadata:
  name: plumbline
  namespace: "plumbline"
  labels:
    app.kubernetes.io/instance: plumbline
    app.kubernetes.io/name: plumbline
spec:
  selector:
    app.kubernetes.io/name: plumbline
    app.kubernetes.io/instance: "plumbline"
  ports:
    - name: https
      port: 443
      targetPort: https
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: plumbline
  namespace: "plumbline"
  labels:
    app.kubernetes.io/instance: plumbline
    app.kubernetes.io/name: plumbline
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
  selector:
    matchLabels:
      app.kubernetes.io/name: plumbline
      app.kubernetes.io/instance: "plumbline"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: plumbline
        app.kubernetes.io/name: plumbline
    spec:
      serviceAccountName: plumbline
      automountServiceAccountToken: true
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: plumbline
              app.kubernetes.io/instance: "plumbline"
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: plumbline
              app.kubernetes.io/instance: "plumbline"
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: plumbline
          image: "plumbline:v0.2.0"
          imagePullPolicy: IfNotPresent
          args:
            - --config=/etc/plumbline/config/config.yaml
            - --apis=external,custom
            - --secure-port=6443
            - --tls-cert-file=/etc/plumbline/tls/tls.crt
            - --tls-private-key-file=/etc/plumbline/tls/tls.key
            - --shutdown-delay=10s
          env:
            - name: GOMEMLIMIT
              value: 460MiB
          ports:
            - name: https
              containerPort: 6443
          startupProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          # No subPath: the kubelet never updates such a mount, and these are reloaded.
          volumeMounts:
            - {name: config, mountPath: /etc/plumbline/config, readOnly: true}
            - {name: tls, mountPath: /etc/plumbline/tls, readOnly: true}
      volumes:
        - name: config
          configMap:
            name: "plumbline"
            items:
              - {key: "config.yaml", path: config.yaml}
        - name: tls
          secret:
            secretName: "plumbline-tls"
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: plumbline
  namespace: "plumbline"
  labels:
    app.kubernetes.io/instance: plumbline
    app.kubernetes.io/name: plumbline
spec:
  maxUnavailable: 1
  # A pod that is not ready serves nobody, and must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: plumbline
      app.kubernetes.io/instance: "plumbline"
