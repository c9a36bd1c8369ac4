{{- if .Values.prometheusRule.enabled }}
{{- $file := .Files.Get "monitoring/alerts.yaml" | fromYaml }}
{{- $names := list }}
{{- range $group := $file.groups }}
{{- $kept := list }}
{{- range $group.rules }}
{{- $names = append $names .alert }}
{{- if not (has .alert $.Values.prometheusRule.disabled) }}{{ $kept = append $kept . }}{{ end }}
{{- end }}
{{- $_ := set $group "rules" $kept }}
{{- end }}
{{- range .Values.prometheusRule.disabled }}
{{- if not (has . $names) }}
{{- fail (printf "prometheusRule.disabled: there is no alert %q; there are %s" . (join ", " $names)) }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "plumbline.metadata" (dict "root" $ "labels" .Values.prometheusRule.labels) | nindent 2 }}
spec:
  {{- toYaml $file | nindent 2 }}
{{- end }}
