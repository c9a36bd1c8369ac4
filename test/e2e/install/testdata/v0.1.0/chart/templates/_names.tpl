{{/* Names and labels. */}}

{{- define "plumbline.name" -}}
{{- $name := ternary .Release.Name (printf "%s-plumbline" .Release.Name) (contains "plumbline" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | replace "." "-" | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "plumbline.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "plumbline.name" .) -}}
{{- end -}}

{{/* The name that kube-apiserver expects in the serving certificate. */}}
{{- define "plumbline.host" -}}
{{- printf "%s.%s.svc" (include "plumbline.name" .) .Release.Namespace -}}
{{- end -}}

{{/* Helm's Secret and cert-manager's differ in name, so that a release can change between them. */}}
{{- define "plumbline.tlsSecret" -}}
{{- if eq .Values.tls.source "secret" -}}
{{- required "tls.secret.name is required when tls.source is secret" .Values.tls.secret.name -}}
{{- else -}}
{{- include "plumbline.name" . }}{{ ternary "-generated-tls" "-tls" (eq .Values.tls.source "generated") -}}
{{- end -}}
{{- end -}}

{{- define "plumbline.selector" -}}
app.kubernetes.io/name: plumbline
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* Takes the root and further labels. The chart's own win, since selectors depend on them. */}}
{{- define "plumbline.labelsWith" -}}
{{- $root := first . -}}
{{- $own := include "plumbline.selector" $root | fromYaml -}}
{{- $_ := set $own "app.kubernetes.io/managed-by" $root.Release.Service -}}
{{- merge $own (last .) $root.Values.commonLabels | toYaml -}}
{{- end -}}

{{- define "plumbline.labels" -}}
{{- $chart := printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" -}}
{{- include "plumbline.labelsWith" (list . (dict "helm.sh/chart" $chart)) -}}
{{- end -}}

{{/* The metadata of an object that has the release's name. */}}
{{- define "plumbline.metadata" -}}
name: {{ include "plumbline.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "plumbline.labels" . | nindent 2 }}
{{- end -}}
