{{- /* The generated Secret is in this file because it and the APIServices must share one CA. */}}
{{- $name := include "plumbline.name" . }}
{{- $secret := include "plumbline.tlsSecret" . }}
{{- $caBundle := "" }}

{{- if eq .Values.tls.source "generated" }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $secret).data | default dict }}
{{- if not (and (get $data "ca.crt") (get $data "tls.crt") (get $data "tls.key")) }}
{{- /* The CA signs this one certificate, and its key is not kept. */}}
{{- $ca := genCA "plumbline-ca" 3650 }}
{{- $pair := genSignedCert "plumbline" nil (list (include "plumbline.host" .)) 3650 $ca }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
{{- end }}
{{- $caBundle = get $data "ca.crt" }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $secret }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "plumbline.labels" . | nindent 4 }}
type: kubernetes.io/tls
data:
  {{- toYaml $data | nindent 2 }}
{{- else if and (eq .Values.tls.source "secret") .Values.apiService.create }}
{{- $caBundle = b64enc .Values.tls.secret.caBundle }}
{{- if not $caBundle }}
{{- $caBundle = dig "data" "ca.crt" "" (lookup "v1" "Secret" .Release.Namespace $secret) }}
{{- end }}
{{- if not $caBundle }}
{{- fail (printf "found no ca.crt in the Secret %s/%s; create it first, or give the CA with --set-file tls.secret.caBundle=FILE" .Release.Namespace $secret) }}
{{- end }}
{{- end }}

{{- /* The HPA uses the version of the highest priority. */}}
{{- $priorities := dict "external" (dict "v1beta1" 100) "custom" (dict "v1beta1" 100 "v1beta2" 200) }}
{{- range $api := ternary .Values.apis list .Values.apiService.create }}
{{- range $version, $priority := get $priorities $api }}
{{- $apiService := printf "%s.%s.metrics.k8s.io" $version $api }}
{{- with (lookup "apiregistration.k8s.io/v1" "APIService" "" $apiService).spec }}
{{- $owner := printf "%s/%s" (dig "service" "namespace" "default" .) (dig "service" "name" "kubernetes" .) }}
{{- if not (has $owner (append $.Values.apiService.takeOverFrom (printf "%s/%s" $.Release.Namespace $name))) }}
{{- fail (printf "the APIService %s belongs to the Service %s, and every HPA that reads from it would come to Plumbline instead. To run beside it, leave %s out of apis. To replace it, add --set 'apiService.takeOverFrom={%s}' --take-ownership, and with Helm 4 also --force-conflicts" $apiService $owner $api $owner) }}
{{- end }}
{{- end }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: {{ $apiService }}
  labels:
    {{- include "plumbline.labels" $ | nindent 4 }}
  {{- if eq $.Values.tls.source "certManager" }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/{{ $name }}
  {{- end }}
spec:
  group: {{ $api }}.metrics.k8s.io
  version: {{ $version }}
  groupPriorityMinimum: 100
  versionPriority: {{ $priority }}
  service:
    name: {{ $name }}
    namespace: {{ $.Release.Namespace | quote }}
    port: {{ int $.Values.service.port }}
  {{- /* Only to undo the other adapter's setting: kube-apiserver drops a false, which looks like drift. */}}
  {{- if $.Values.apiService.takeOverFrom }}
  insecureSkipTLSVerify: false
  {{- end }}
  {{- with $caBundle }}
  caBundle: {{ . }}
  {{- end }}
{{- end }}
{{- end }}
