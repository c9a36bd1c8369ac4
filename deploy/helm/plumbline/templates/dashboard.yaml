{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "plumbline.metadata" (dict "root" $ "name" (print (include "plumbline.name" .) "-dashboard") "labels" .Values.dashboard.labels "annotations" .Values.dashboard.annotations) | nindent 2 }}
data:
  plumbline.json: |
    {{- .Files.Get "monitoring/dashboard.json" | nindent 4 }}
{{- end }}
