#!/usr/bin/env bash
# Usage: deploy/dist.sh FOLDER VERSION OS/ARCH...
#
# Writes a release archive for each platform, and checksums.txt for those archives.
set -euo pipefail
cd "$(dirname "$0")/.."

folder=$1 version=$2
shift 2
[[ $version =~ ^[A-Za-z0-9._+-]+$ ]] || { echo "VERSION is \"$version\"; write one such as v1.2.3" >&2; exit 1; }
for platform in "${@:-}"; do
  if ! grep -qxF -- "$platform" <<<"$(go tool dist list)"; then
    echo "PLATFORMS has \"$platform\"; write OS/ARCH, as \`go tool dist list\` does" >&2
    exit 1
  fi
done

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$folder"

archives=()
for platform in "$@"; do
  name="plumbline_${version}_${platform/\//_}"
  echo "$folder/$name.tar.gz"
  mkdir -p "$stage/$name"
  # These are the Dockerfile's flags, and give the same binary.
  CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} \
    go build -trimpath -buildvcs=false -ldflags "-s -w -X main.version=$version" -o "$stage/$name/" ./cmd/plumbline
  find . -maxdepth 1 \( -name README.md -o -name LICENSE \) -exec cp {} "$stage/$name" \;
  (cd "$stage/$name" && tar -cf - -- *) | gzip -n >"$folder/$name.tar.gz"
  archives+=("$name.tar.gz")
done

cd "$folder"
if command -v sha256sum >/dev/null; then
  sha256sum "${archives[@]}"
else
  shasum -a 256 "${archives[@]}"
fi >checksums.txt
