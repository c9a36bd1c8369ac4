{{- define "plumbline.binding" -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata:
  {{- include "plumbline.metadata" (dict "root" .root "name" .name "namespace" (.namespace | default "")) | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .kind }}
  name: {{ .role }}
subjects:
  - kind: ServiceAccount
    name: {{ .account }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end -}}

{{- if .Values.rbac.create }}
{{- $name := include "plumbline.name" . }}
{{- $needs := include "plumbline.needs" . | fromJson }}
{{- $resources := list }}
{{- if has "custom" .Values.apis }}
{{- range concat $needs.resources .Values.rbac.resources }}
{{- $resources = append $resources (include "plumbline.resource" .) }}
{{- end }}
{{- end }}
{{- if has "resource" .Values.apis }}
{{- $resources = concat $resources (list "nodes" "pods") }}
{{- end }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "plumbline.metadata" (dict "root" $ "namespace" "") | nindent 2 }}
rules:
  # Which HPAs read a metric.
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  # How many of a workload's pods are ready, by which a Value target multiplies.
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [list, watch]
  {{- /* The chart cannot see whether another ConfigMap has a fallback. */}}
  {{- if or $needs.fallback .Values.existingConfigMap.name .Values.watchConfigMaps .Values.watchHPAAnnotations }}
  # A workload's size, for fallbacks and per-replica metrics.
  - apiGroups: ["*"]
    resources: ["*/scale"]
    verbs: [get]
  {{- end }}
  {{- range $resources | compact | uniq | sortAlpha }}
  # The live objects that metrics describe.
  - apiGroups: [{{ splitList "." . | rest | join "." | quote }}]
    resources: [{{ splitList "." . | first | quote }}]
    verbs: [list, watch]
  {{- end }}
  {{- if or .Values.watchConfigMaps .Values.watchExternalMetrics (include "plumbline.configText" . | contains "enforceDimensions") }}
  # Which namespace a queue or a role belongs to, where one's name is a part of another's.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  {{- end }}
  {{- if .Values.watchConfigMaps }}
  # Teams' metrics, and warnings about the faulty ones.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- end }}
  {{- if .Values.watchExternalMetrics }}
  - apiGroups: [metrics.aws]
    resources: [externalmetrics]
    verbs: [list, watch]
  {{- end }}
{{- $adapter := dict "root" . "account" (include "plumbline.serviceAccount" .) }}
{{ include "plumbline.binding" (merge (dict "kind" "ClusterRole" "name" $name "role" $name) $adapter) }}
{{ include "plumbline.binding" (merge (dict "kind" "ClusterRole" "name" (print $name "-auth-delegator") "role" "system:auth-delegator") $adapter) }}
{{ include "plumbline.binding" (merge (dict "kind" "Role" "namespace" "kube-system" "name" (print $name "-auth-reader") "role" "extension-apiserver-authentication-reader") $adapter) }}
---
# Bound to nobody: its holder sees the queries and values of every namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "plumbline.metadata" (dict "root" $ "name" (print $name "-viewer") "namespace" "") | nindent 2 }}
rules:
  - nonResourceURLs: [/debug/queries, /metrics]
    verbs: [get]
{{- if has "resource" .Values.apis }}
---
# Whoever may view a namespace may run kubectl top in it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- $aggregated := dict "rbac.authorization.k8s.io/aggregate-to-view" "true" }}
  {{- include "plumbline.metadata" (dict "root" $ "name" (print $name "-usage-reader") "namespace" "" "labels" $aggregated) | nindent 2 }}
rules:
  - apiGroups: [metrics.k8s.io]
    resources: [nodes, pods]
    verbs: [get, list]
{{- end }}
{{- if .Values.serviceMonitor.enabled }}
{{- $scraper := print $name "-scraper" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "plumbline.metadata" (dict "root" $ "name" $scraper "namespace" "") | nindent 2 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
{{ include "plumbline.binding" (dict "root" . "account" $scraper "kind" "ClusterRole" "name" $scraper "role" $scraper) }}
{{- end }}
{{- end }}
