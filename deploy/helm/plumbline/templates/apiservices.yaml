{{- /* The generated Secret is in this file because it and the APIServices must share one CA. */}}
{{- if not (include "plumbline.adapterRegisters" .) }}
{{- $caBundle := include "plumbline.ownCA" . }}

{{- if eq .Values.tls.source "generated" }}
{{- $secret := include "plumbline.tlsSecret" . }}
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
  {{- include "plumbline.metadata" (dict "root" $ "name" $secret) | nindent 2 }}
type: kubernetes.io/tls
data:
  {{- toYaml $data | nindent 2 }}
{{- end }}

{{- range $api := ternary .Values.apis list .Values.apiService.create }}
{{- range $apiService := (include "plumbline.apiServices" (dict "root" $ "api" $api "caBundle" $caBundle) | fromYaml).apiServices }}
{{- $live := lookup "apiregistration.k8s.io/v1" "APIService" "" $apiService.metadata.name }}
{{- if $live }}{{ include "plumbline.requireTakeOver" (dict "root" $ "api" $api "live" $live) }}{{ end }}
{{- /* Helm keeps the fields that it does not set, so those of the other adapter are overwritten. */}}
{{- if $.Values.apiService.takeOverFrom }}
  {{- /* Only here: kube-apiserver drops a false, which looks like drift. */}}
  {{- $_ := set $apiService.spec "insecureSkipTLSVerify" false }}
  {{- range $key, $value := dig "metadata" "annotations" dict $live }}
    {{- /* An empty value ends the injection. adapter/server/internal/registration has the same pattern. */}}
    {{- if and $value (regexMatch "/inject-(ca-from|ca-from-secret|apiserver-ca|cabundle)$" $key) }}
      {{- $_ := set $apiService.metadata "annotations" (mergeOverwrite (dict $key "") ($apiService.metadata.annotations | default dict)) }}
    {{- end }}
  {{- end }}
{{- end }}
---
{{ toYaml $apiService }}
{{- end }}
{{- end }}
{{- end }}
