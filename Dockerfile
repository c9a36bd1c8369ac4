# docker buildx build --platform linux/amd64,linux/arm64 --build-arg VERSION=v0.2.0 --tag IMAGE --push .

# Go cross-compiles, so no stage needs an emulator.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=dev
# These are the flags of `make dist`, and give the same binary.
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -buildvcs=false -ldflags "-s -w -X main.version=$VERSION" -o image/plumbline ./cmd/plumbline
# --standalone needs /tmp, and the manifests of the adapters that Plumbline replaces may run /adapter.
RUN mkdir -m 1777 image/tmp && ln -s plumbline image/adapter

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/image/ /
# Numeric, so that the kubelet can tell that it is not root.
USER 65532:65532
EXPOSE 6443
ENTRYPOINT ["/plumbline"]
