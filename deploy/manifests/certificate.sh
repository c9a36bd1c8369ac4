#!/usr/bin/env bash
# Gives the plain manifests their serving certificate, on a cluster without cert-manager.
#
# It creates the Secret if there is none, and has Plumbline's APIServices trust it. To renew the
# certificate, delete the Secret and run this again.
set -euo pipefail

namespace=plumbline secret=plumbline-tls host=plumbline.plumbline.svc

existing=$(kubectl -n $namespace get secret $secret --ignore-not-found -o name)
if [[ -z $existing ]]; then
  keys=$(mktemp -d)
  trap 'rm -rf "$keys"' EXIT
  # The certificate is its own CA, and can sign no other.
  openssl req -x509 -newkey rsa:2048 -nodes -days 3650 -keyout "$keys/tls.key" -out "$keys/tls.crt" \
    -subj /CN=plumbline -config /dev/stdin -extensions serving <<CONFIG
[req]
distinguished_name = req
[serving]
basicConstraints = critical, CA:FALSE
extendedKeyUsage = serverAuth
subjectAltName = DNS:$host
CONFIG
  kubectl -n $namespace create secret generic $secret --type kubernetes.io/tls \
    --from-file "$keys/tls.key" --from-file "$keys/tls.crt" --from-file "ca.crt=$keys/tls.crt"
fi

bundle=$(kubectl -n $namespace get secret $secret -o 'jsonpath={.data.ca\.crt}')
apis=$(kubectl get apiservices -l app.kubernetes.io/name=plumbline,app.kubernetes.io/instance=plumbline -o name)
for api in $apis; do
  kubectl patch "$api" --type merge -p "{\"spec\": {\"caBundle\": \"$bundle\"}}"
done
