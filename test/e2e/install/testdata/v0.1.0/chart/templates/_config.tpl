{{/* The adapter's configuration, and the permissions that follow from it. */}}

{{- define "plumbline.configText" -}}
{{- if kindIs "string" .Values.config -}}
{{- .Values.config | default "apiVersion: plumbline/v1\n" -}}
{{- else -}}
{{- $config := .Values.config | default dict | deepCopy -}}
{{- include "plumbline.requireText" (dict "value" $config "path" "config" "text" false) -}}
{{- $_ := set $config "apiVersion" ($config.apiVersion | default "plumbline/v1") -}}
{{- toYaml $config }}{{ "\n" -}}
{{- end -}}
{{- end -}}

{{/*
By the time a chart sees its values, Helm has read 1.10 as 1.1, 007 as 7 and yes as true. AWS
matches these keys by their exact text, so they must come quoted. Twelve digits are an account id
that has lost nothing.
*/}}
{{- define "plumbline.requireText" -}}
{{- if kindIs "map" .value -}}
  {{- range $key, $value := .value -}}
    {{- $text := or $.text (has $key (list "dimensions" "enforceDimensions" "accountId" "externalId")) -}}
    {{- include "plumbline.requireText" (dict "value" $value "path" (printf "%s.%s" $.path $key) "text" $text) -}}
  {{- end -}}
{{- else if kindIs "slice" .value -}}
  {{- range $i, $value := .value -}}
    {{- include "plumbline.requireText" (dict "value" $value "path" (printf "%s[%d]" $.path $i) "text" $.text) -}}
  {{- end -}}
{{- else if and .text (regexMatch "^(true|false|[-0-9].*)$" (toJson .value)) (not (regexMatch "^[0-9]{12}$" (toJson .value))) -}}
  {{- fail (printf "%s: Helm read this as %s, which may not be what you wrote; put it in quotes, or give the whole configuration as text with --set-file config=FILE" .path (toJson .value)) -}}
{{- end -}}
{{- end -}}

{{/*
What the configuration needs of the cluster, as JSON: the resources whose objects it names, and
whether it has a fallback. A faulty metric is passed over, since the adapter reports it and serves
the others.
*/}}
{{- define "plumbline.needs" -}}
{{- $resources := list -}}
{{- $fallback := false -}}
{{- range regexSplit "(?m)^---[ \t\r]*$" (include "plumbline.configText" .) -1 -}}
  {{- $document := fromYaml . -}}
  {{- with $document.Error }}{{ fail (printf "config is not a YAML mapping: %s; `plumbline check --config FILE` says more" .) }}{{ end -}}
  {{- range $section := list "metrics" "rules" "externalRules" -}}
    {{- $items := get $document $section -}}
    {{- range ternary $items list (kindIs "slice" $items) -}}
      {{- if kindIs "map" . -}}
        {{- $fallback = or $fallback (hasKey . "fallback") -}}
        {{- /* Without a label, the adapter never looks at the objects. */ -}}
        {{- if and (kindIs "map" .object) .object.label -}}
          {{- $resources = append $resources (toString .object.resource) -}}
        {{- end -}}
        {{- if and (eq $section "rules") (kindIs "map" .resources) (kindIs "map" .resources.overrides) -}}
          {{- range .resources.overrides -}}
            {{- if kindIs "map" . -}}
              {{- $resources = append $resources (list .resource .group | compact | join ".") -}}
            {{- end -}}
          {{- end -}}
        {{- end -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- dict "resources" $resources "fallback" $fallback | toJson -}}
{{- end -}}

{{/*
A resource as RBAC spells it. Like the adapter, it reads Pod as pods and deployments as
deployments.apps. It is empty for namespaces, which are never listed, and for what is no resource.
*/}}
{{- define "plumbline.resource" -}}
{{- $written := . | trim | lower -}}
{{- $resource := $written -}}
{{- range list "pods" "services" "namespaces" "nodes" "persistentvolumes" "persistentvolumeclaims" "replicationcontrollers" "configmaps" "deployments.apps" "statefulsets.apps" "replicasets.apps" "daemonsets.apps" "jobs.batch" "cronjobs.batch" "ingresses.networking.k8s.io" -}}
  {{- $plural := splitList "." . | first -}}
  {{- $singular := $plural | replace "sses" "sss" | trimSuffix "s" -}}
  {{- if has $written (list $plural $singular (printf "%s%s" $singular (trimPrefix $plural .))) }}{{ $resource = . }}{{ end -}}
{{- end -}}
{{- if and (ne $resource "namespaces") (regexMatch "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$" $resource) }}{{ $resource }}{{ end -}}
{{- end -}}
