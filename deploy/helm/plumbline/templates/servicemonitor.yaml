{{- if .Values.serviceMonitor.enabled }}
{{- $scraper := print (include "plumbline.name" .) "-scraper" }}
# Prometheus scrapes as an account that can read /metrics and nothing else, and so never sends its
# own, far stronger token.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "plumbline.metadata" (dict "root" $ "name" $scraper) | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "plumbline.metadata" (dict "root" $ "name" $scraper "annotations" (dict "kubernetes.io/service-account.name" $scraper)) | nindent 2 }}
type: kubernetes.io/service-account-token
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "plumbline.metadata" (dict "root" $ "labels" .Values.serviceMonitor.labels) | nindent 2 }}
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
        credentials: {name: {{ $scraper }}, key: token}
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
