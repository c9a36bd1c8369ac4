{{- if .Values.serviceMonitor.enabled }}
{{- $name := include "plumbline.name" . }}
# Prometheus scrapes as an account that can read /metrics and nothing else, and so never sends its
# own, far stronger token.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}-scraper
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "plumbline.labels" . | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-scraper
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "plumbline.labels" . | nindent 4 }}
  annotations:
    kubernetes.io/service-account.name: {{ $name }}-scraper
type: kubernetes.io/service-account-token
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "plumbline.labelsWith" (list . .Values.serviceMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "plumbline.selector" . | nindent 6 }}
  endpoints:
    - port: https
      scheme: https
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      authorization:
        credentials: {name: {{ $name }}-scraper, key: token}
      tlsConfig:
        serverName: {{ include "plumbline.host" . }}
        ca:
          secret: {name: {{ include "plumbline.tlsSecret" . | quote }}, key: ca.crt}
      {{- with .Values.serviceMonitor.relabelings }}
      relabelings:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.serviceMonitor.metricRelabelings }}
      metricRelabelings:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
