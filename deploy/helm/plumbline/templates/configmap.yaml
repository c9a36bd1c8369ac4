{{- if not .Values.existingConfigMap.name }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "plumbline.metadata" (dict "root" $) | nindent 2 }}
data:
  {{- $text := regexReplaceAll "\n*$" (include "plumbline.configText" .) "" }}
  {{- dict "config.yaml" (printf "%s\n" $text) | toYaml | nindent 2 }}
{{ else if .Values.config }}
{{- fail "config and existingConfigMap.name are both set, and config would be ignored; keep one of them" }}
{{- end }}
