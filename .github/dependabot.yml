version: 2
updates:
  - package-ecosystem: gomod
    directory: /
    schedule: {interval: weekly}
    groups:
      # These only compile when they are all of one Kubernetes release.
      kubernetes:
        patterns: ["k8s.io/*", "sigs.k8s.io/*"]
      aws:
        patterns: ["github.com/aws/*"]
      prometheus:
        patterns: ["github.com/prometheus/*"]
      go:
        patterns: ["golang.org/x/*"]
  - package-ecosystem: docker
    directory: /
    schedule: {interval: weekly}
