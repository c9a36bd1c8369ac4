#!/usr/bin/env bash
# Usage: deploy/render.sh FOLDER
#
# Renders the plain manifests from the Helm chart.
set -euo pipefail
cd "$(dirname "$0")/.."

folder=$1
mkdir -p "$folder"

# render FILE TEMPLATES [HELM FLAG...]
render() {
  local file=$1 only=() template text
  for template in $2; do only+=(--show-only "templates/$template.yaml"); done
  shift 2
  # With cert-manager as the source, no key is generated and the output never varies. Users edit the
  # ConfigMap afterwards, so the role allows for what most will add: fallbacks and metrics of pods.
  text=$(helm template plumbline deploy/helm/plumbline --namespace plumbline --kube-version 1.34.0 \
    --set tls.source=certManager,apiService.managedBy=chart --set existingConfigMap.name=plumbline \
    --set 'rbac.resources={pods}' "${only[@]}" "$@")
  {
    echo "# Rendered from the Helm chart by \`make manifests\`. See docs/install.md."
    grep -Ev '^ *$|^# Source: |helm.sh/chart: |app.kubernetes.io/managed-by: ' <<<"$text"
  } >"$folder/$file"
}

render config.yaml configmap --set existingConfigMap.name=
render plumbline.yaml "serviceaccount rbac service deployment disruptionbudget"
render apiservice-external.yaml apiservices --set 'apis={external}'
render apiservice-custom.yaml apiservices --set 'apis={custom}'
render cert-manager.yaml certmanager
