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

{{/* The Secret's name depends on who fills it in, so that a release can change between them. */}}
{{- define "plumbline.tlsSecret" -}}
{{- if eq .Values.tls.source "secret" -}}
{{- required "tls.secret.name is required when tls.source is secret" .Values.tls.secret.name -}}
{{- else if eq .Values.tls.source "certManager" -}}
{{- include "plumbline.name" . }}-tls
{{- else if include "plumbline.adapterRegisters" . -}}
{{- include "plumbline.name" . }}-adapter-tls
{{- else -}}
{{- include "plumbline.name" . }}-generated-tls
{{- end -}}
{{- end -}}

{{- define "plumbline.selector" -}}
app.kubernetes.io/name: plumbline
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* Takes the root and further labels. The chart's own win, since selectors depend on them. */}}
{{- define "plumbline.labels" -}}
{{- $root := first . -}}
{{- $own := include "plumbline.selector" $root | fromYaml -}}
{{- $_ := set $own "app.kubernetes.io/managed-by" $root.Release.Service -}}
{{- merge $own (last .) $root.Values.commonLabels | toYaml -}}
{{- end -}}

{{/*
An object's metadata. Takes root, and where they differ from the release's: name, namespace (empty
for none), labels and annotations.
*/}}
{{- define "plumbline.metadata" -}}
{{- $root := .root -}}
{{- $chart := dict "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_") -}}
name: {{ .name | default (include "plumbline.name" $root) }}
{{- with dig "namespace" $root.Release.Namespace . }}
namespace: {{ quote . }}
{{- end }}
labels:
  {{- include "plumbline.labels" (list $root (merge $chart (.labels | default dict))) | nindent 2 }}
{{- with mergeOverwrite dict ($root.Values.commonAnnotations | default dict) (.annotations | default dict) }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}
