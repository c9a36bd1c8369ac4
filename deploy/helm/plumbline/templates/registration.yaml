{{- /* What the adapter needs in order to make its APIServices and its certificate. */}}
{{- if include "plumbline.adapterRegisters" . }}
{{- if not .Values.rbac.create }}
{{- fail "apiService.managedBy=adapter needs the chart's roles; set rbac.create=true, or apiService.managedBy=chart" }}
{{- end }}
{{- $name := include "plumbline.name" . }}
{{- $adapter := dict "root" . "account" (include "plumbline.serviceAccount" .) }}

{{- if eq .Values.tls.source "generated" }}
{{- $secret := include "plumbline.tlsSecret" . }}
# The adapter fills this in.
apiVersion: v1
kind: Secret
metadata:
  {{- include "plumbline.metadata" (dict "root" $ "name" $secret) | nindent 2 }}
type: Opaque
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "plumbline.metadata" (dict "root" $ "name" $secret) | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ $secret }}]
    verbs: [get, update]
{{ include "plumbline.binding" (merge (dict "kind" "Role" "namespace" .Release.Namespace "name" $secret "role" $secret) $adapter) }}
{{- end }}

{{- range $api := ternary .Values.apis list .Values.apiService.create }}
{{- $role := include "plumbline.registrationRole" (list $ $api) }}
{{- $registration := include "plumbline.apiServices" (dict "root" $ "api" $api "caBundle" (include "plumbline.ownCA" $)) | fromYaml }}
{{- $_ := set $registration "takeOverFrom" $.Values.apiService.takeOverFrom }}
{{- $names := list }}
{{- range $registration.apiServices }}
{{- $names = append $names .metadata.name }}
{{- end }}
---
# The adapter makes the APIServices in the annotation, unless they are another adapter's. This role
# owns them, so Kubernetes deletes them with it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "plumbline.metadata" (dict "root" $ "name" $role "namespace" "" "annotations" (dict "plumbline/registration" (toYaml $registration))) | nindent 2 }}
rules:
  # OpenShift lets only those who may delete an object set its owner.
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: {{ toJson $names }}
    verbs: [get, create, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [{{ $role }}]
    verbs: [get]
{{ include "plumbline.binding" (merge (dict "kind" "ClusterRole" "name" $role "role" $role) $adapter) }}
{{- end }}

{{- $hasPolicies := semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- if and .Values.apiService.create .Values.apiService.takeOverFrom (ne .Values.tls.source "certManager") $hasPolicies }}
---
# KEDA's operator would otherwise put its CA back as often as the adapter takes it out.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "plumbline.metadata" (dict "root" $ "namespace" "") | nindent 2 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [apiregistration.k8s.io], apiVersions: [v1], resources: [apiservices], operations: [UPDATE]}
  matchConditions:
    - name: leads-to-plumbline
      expression: >-
        [object, oldObject].all(o, has(o.spec.service) &&
        o.spec.service['namespace'] == '{{ .Release.Namespace }}' && o.spec.service.name == '{{ $name }}')
    - name: by-another-controller
      expression: >-
        request.userInfo.username.startsWith('system:serviceaccount:') &&
        request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:{{ $adapter.account }}'
  validations:
    - expression: object.spec.?caBundle == oldObject.spec.?caBundle
      message: this APIService leads to Plumbline, which sets its caBundle itself
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "plumbline.metadata" (dict "root" $ "namespace" "") | nindent 2 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
{{- end }}
