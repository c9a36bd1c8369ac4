# Rendered from the Helm chart by `make manifests`. See docs/install.md.
---
# The CA outlives the serving certificates, so that their renewal leaves the APIServices as they are.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: plumbline-ca
  namespace: "plumbline"
  labels:
    app.kubernetes.io/instance: plumbline
    app.kubernetes.io/name: plumbline
spec:
  isCA: true
  commonName: plumbline-ca
  secretName: plumbline-ca
  duration: 87600h
  privateKey: {rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: plumbline-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: plumbline
  namespace: "plumbline"
  labels:
    app.kubernetes.io/instance: plumbline
    app.kubernetes.io/name: plumbline
spec:
  secretName: plumbline-tls
  dnsNames: [plumbline.plumbline.svc]
  usages: [digital signature, key encipherment, server auth]
  issuerRef:
    kind: Issuer
    name: plumbline-ca
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: plumbline-self-signed
  namespace: "plumbline"
  labels:
    app.kubernetes.io/instance: plumbline
    app.kubernetes.io/name: plumbline
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: plumbline-ca
  namespace: "plumbline"
  labels:
    app.kubernetes.io/instance: plumbline
    app.kubernetes.io/name: plumbline
spec:
  ca: {secretName: plumbline-ca}
