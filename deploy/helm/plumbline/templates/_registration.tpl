{{/* The APIServices, and who makes them. */}}

{{/*
Not empty if the adapter makes the APIServices. Unless Helm reads the cluster, the chart cannot see
that one belongs to another adapter, nor keep a certificate from one render to the next. Every
cluster has the APIService "v1.", so only a render without a cluster misses it.
*/}}
{{- define "plumbline.adapterRegisters" -}}
{{- $by := .Values.apiService.managedBy | default "auto" -}}
{{- if eq $by "adapter" -}}
true
{{- else if and (eq $by "auto") .Values.rbac.create -}}
{{- if not (lookup "apiregistration.k8s.io/v1" "APIService" "" "v1.") }}true{{ end -}}
{{- end -}}
{{- end -}}

{{- define "plumbline.adapterMakesCertificate" -}}
{{- if eq .Values.tls.source "generated" }}{{ include "plumbline.adapterRegisters" . }}{{ end -}}
{{- end -}}

{{/* Takes the root and one of apis. */}}
{{- define "plumbline.registrationRole" -}}
{{- include "plumbline.name" (first .) }}-register-{{ last . -}}
{{- end -}}

{{/* The CA of the user's own Secret, in base64. It is empty for the other sources. */}}
{{- define "plumbline.ownCA" -}}
{{- if and (eq .Values.tls.source "secret") .Values.apiService.create -}}
{{- $secret := include "plumbline.tlsSecret" . -}}
{{- $caBundle := b64enc .Values.tls.secret.caBundle -}}
{{- if not $caBundle -}}
{{- $caBundle = dig "data" "ca.crt" "" (lookup "v1" "Secret" .Release.Namespace $secret) -}}
{{- end -}}
{{- required (printf "found no ca.crt in the Secret %s/%s; create it first, or give the CA with --set-file tls.secret.caBundle=FILE" .Release.Namespace $secret) $caBundle -}}
{{- end -}}
{{- end -}}

{{/* The APIServices of one of apis, under the key apiServices. Takes root, api and caBundle. */}}
{{- define "plumbline.apiServices" -}}
{{- $root := .root -}}
{{- $name := include "plumbline.name" $root -}}
{{- $group := ternary "metrics.k8s.io" (print .api ".metrics.k8s.io") (eq .api "resource") -}}
{{- $annotations := $root.Values.apiService.annotations | default dict | deepCopy -}}
{{- if eq $root.Values.tls.source "certManager" -}}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" $root.Release.Namespace $name) -}}
{{- end -}}
apiServices:
{{- /* The HPA uses the version of the highest priority. */}}
{{- range $version, $priority := ternary (dict "v1beta1" 100 "v1beta2" 200) (dict "v1beta1" 100) (eq .api "custom") }}
  - apiVersion: apiregistration.k8s.io/v1
    kind: APIService
    metadata:
      {{- include "plumbline.metadata" (dict "root" $root "name" (print $version "." $group) "namespace" "" "annotations" $annotations) | nindent 6 }}
    spec:
      group: {{ $group }}
      version: {{ $version }}
      groupPriorityMinimum: 100
      versionPriority: {{ $priority }}
      service:
        name: {{ $name }}
        namespace: {{ $root.Release.Namespace | quote }}
        port: {{ int $root.Values.service.port }}
      {{- with $.caBundle }}
      caBundle: {{ . }}
      {{- end }}
{{- end }}
{{- end -}}

{{/* Fails if the APIService is another adapter's, and may not be taken. Takes root, api and live. */}}
{{- define "plumbline.requireTakeOver" -}}
{{- $namespace := dig "spec" "service" "namespace" "default" .live -}}
{{- $owner := printf "%s/%s" $namespace (dig "spec" "service" "name" "kubernetes" .live) -}}
{{- if ne $owner (printf "%s/%s" .root.Release.Namespace (include "plumbline.name" .root)) -}}
  {{- if not (has $owner .root.Values.apiService.takeOverFrom) -}}
    {{- fail (printf "the APIService %s belongs to the Service %s, and every HPA that reads from it would come to Plumbline instead. To run beside it, leave %s out of apis. To replace it, add --set 'apiService.takeOverFrom={%s}' --take-ownership, and with Helm 4 also --force-conflicts" .live.metadata.name $owner .api $owner) -}}
  {{- end -}}
  {{- /* KEDA's operator writes its CA into the external APIService, whichever Service that leads to. */ -}}
  {{- if eq .api "external" -}}
    {{- range $deployment := (lookup "apps/v1" "Deployment" $namespace "").items -}}
      {{- range $deployment.spec.template.spec.containers -}}
        {{- $args := .args | default list -}}
        {{- $patches := and (has "/keda" (.command | default list)) (has "--enable-cert-rotation=true" $args) (not (has "--enable-apiservice-patching=false" $args)) -}}
        {{- if and $patches $deployment.spec.replicas -}}
          {{- fail (printf "KEDA's operator would write its own CA into the APIService %s, and every HPA would lose its external metrics. First set certificates.operator.apiServicePatching.enabled=false in KEDA's chart, or run: kubectl -n %s scale deployment/%s --replicas=0" $.live.metadata.name $namespace $deployment.metadata.name) -}}
        {{- end -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}
