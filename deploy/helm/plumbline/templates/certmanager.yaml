{{- if eq .Values.tls.source "certManager" }}
{{- $name := include "plumbline.name" . }}
{{- if not .Values.tls.certManager.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "plumbline.metadata" (dict "root" $ "name" (print $name "-self-signed")) | nindent 2 }}
spec:
  selfSigned: {}
---
# The CA outlives the serving certificates, so that their renewal leaves the APIServices as they are.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "plumbline.metadata" (dict "root" $ "name" (print $name "-ca")) | nindent 2 }}
spec:
  isCA: true
  commonName: plumbline-ca
  secretName: {{ $name }}-ca
  duration: 87600h
  privateKey: {rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "plumbline.metadata" (dict "root" $ "name" (print $name "-ca")) | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-ca}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "plumbline.metadata" (dict "root" $) | nindent 2 }}
spec:
  secretName: {{ include "plumbline.tlsSecret" . }}
  dnsNames: [{{ include "plumbline.host" . }}]
  usages: [digital signature, key encipherment, server auth]
  issuerRef:
    {{- .Values.tls.certManager.issuerRef | default (dict "kind" "Issuer" "name" (print $name "-ca")) | toYaml | nindent 4 }}
{{- end }}
