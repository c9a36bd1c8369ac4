{{/* The adapter's arguments and environment. */}}

{{- define "plumbline.args" -}}
{{- /* Given in extraArgs, these flags would disagree with the rest of the release. */ -}}
{{- $owners := dict "config" "config" "apis" "apis" "secure-port" "port" "tls-secret" "tls" "service" "apiService" "register" "apiService" "tls-cert-file" "tls" "tls-private-key-file" "tls" "shutdown-delay" "shutdownDelaySeconds" "debug-address" "debugPage" "watch-configmaps" "watchConfigMaps" "watch-externalmetrics" "watchExternalMetrics" "watch-hpa-annotations" "watchHPAAnnotations" -}}
{{- range .Values.extraArgs -}}
  {{- $flag := splitList "=" . | first -}}
  {{- if and (hasPrefix "--" $flag) (hasKey $owners (trimPrefix "--" $flag)) -}}
    {{- fail (printf "extraArgs: the chart sets %s; use the value %s" $flag (get $owners (trimPrefix "--" $flag))) -}}
  {{- end -}}
{{- end -}}
- --config=/etc/plumbline/config/config.yaml
- --apis={{ join "," .Values.apis }}
- --secure-port={{ int .Values.port }}
{{- if include "plumbline.adapterMakesCertificate" . }}
- --tls-secret={{ include "plumbline.tlsSecret" . }}
{{- else }}
- --tls-cert-file=/etc/plumbline/tls/tls.crt
- --tls-private-key-file=/etc/plumbline/tls/tls.key
{{- end }}
{{- if include "plumbline.adapterRegisters" . }}
- --service={{ .Release.Namespace }}/{{ include "plumbline.name" . }}
{{- range ternary .Values.apis list .Values.apiService.create }}
- --register={{ include "plumbline.registrationRole" (list $ .) }}
{{- end }}
{{- end }}
- --shutdown-delay={{ int .Values.shutdownDelaySeconds }}s
{{- if .Values.debugPage.enabled }}
- --debug-address=127.0.0.1:{{ int .Values.debugPage.port }}
{{- end }}
{{- if .Values.watchConfigMaps }}
- --watch-configmaps
{{- end }}
{{- if .Values.watchExternalMetrics }}
- --watch-externalmetrics
{{- range .Values.externalMetricsAllowedRoles }}
- {{ printf "--externalmetrics-allowed-roles=%s" . | toJson }}
{{- end }}
{{- else if .Values.externalMetricsAllowedRoles }}
{{- fail "externalMetricsAllowedRoles is for ExternalMetric objects; set watchExternalMetrics too" }}
{{- end }}
{{- if .Values.watchHPAAnnotations }}
- --watch-hpa-annotations
{{- end }}
{{- if .Values.unconfinedImports }}
- --unconfined-imports
{{- end }}
{{- range .Values.extraArgs }}
- {{ toJson . }}
{{- end }}
{{- end -}}

{{/* GOMEMLIMIT leaves a tenth of the limit for the memory that Go's collector does not count. */}}
{{- define "plumbline.env" -}}
{{- $env := .Values.env -}}
{{- $limit := ((.Values.resources).limits).memory -}}
{{- range $env }}{{ if eq .name "GOMEMLIMIT" }}{{ $limit = "" }}{{ end }}{{ end -}}
{{- if $limit -}}
  {{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 -}}
  {{- $unit := regexFind "[A-Za-z]*$" (toString $limit) -}}
  {{- $mebibytes := divf (mulf (trimSuffix $unit (toString $limit)) (get $units $unit) 0.9) 1048576 | int -}}
  {{- if lt $mebibytes 1 }}{{ fail (printf "resources.limits.memory: %v is no usable size; write one such as 512Mi" $limit) }}{{ end -}}
  {{- $env = prepend $env (dict "name" "GOMEMLIMIT" "value" (printf "%dMiB" $mebibytes)) -}}
{{- end -}}
{{- with $env }}{{ toYaml . }}{{ end -}}
{{- end -}}
