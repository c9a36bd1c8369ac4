version: "2"

run:
  build-tags: [e2e]
  allow-serial-runners: true

linters:
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point one way: cmd, adapter, config, backends. Only test/ imports test/.
    depguard:
      rules:
        product:
          files: ["**/cmd/**", "**/adapter/**", "**/config/**", "**/backends/**", "!**/test/**"]
          deny:
            - pkg: github.com/plumbline/plumbline/test
              desc: tests that need the test bed live under test/
        config:
          files: ["**/config/**", "!**/test/**"]
          deny:
            - pkg: github.com/plumbline/plumbline/adapter
              desc: config knows nothing of serving
        backends:
          files: ["**/backends/**", "!**/test/**"]
          deny:
            - pkg: github.com/plumbline/plumbline/adapter
              desc: backends know nothing of serving
            - pkg: github.com/plumbline/plumbline/config
              desc: backends know nothing of the catalog
            - pkg: k8s.io
              desc: backends know nothing of Kubernetes
        prometheus:
          files: ["**/backends/prometheus/**"]
          deny:
            - pkg: github.com/plumbline/plumbline/backends/cloudwatch
              desc: one backend knows nothing of another
        cloudwatch:
          files: ["**/backends/cloudwatch/**"]
          deny:
            - pkg: github.com/plumbline/plumbline/backends/prometheus
              desc: one backend knows nothing of another
        catalog:
          files: ["${base-path}/config/*.go"]
          deny:
            - pkg: k8s.io/client-go
              desc: only the sources read a cluster, and a poll never does through config
        serving:
          files: ["**/adapter/**", "!**/adapter/tools/**", "!**/test/**", "!$test"]
          deny:
            - pkg: github.com/plumbline/plumbline/adapter/tools
              desc: the commands use the engine, not the reverse
            - pkg: github.com/plumbline/plumbline/backends/prometheus
              desc: the engine knows backends by their contract only
            - pkg: github.com/plumbline/plumbline/backends/cloudwatch
              desc: the engine knows backends by their contract only
            - pkg: github.com/plumbline/plumbline/config/compat
              desc: the engine reads definitions, whatever format they came from
        storage:
          files: ["**/adapter/internal/cache/**", "**/adapter/internal/pool/**", "**/adapter/internal/history/**"]
          deny:
            - pkg: github.com/plumbline/plumbline/adapter/verdict
              desc: the cache, the pool and the history judge nothing
            - pkg: github.com/plumbline/plumbline/adapter/autoscaler
              desc: the cache, the pool and the history judge nothing
            - pkg: github.com/plumbline/plumbline/adapter/cluster
              desc: the cache, the pool and the history know nothing of Kubernetes
        pure:
          files: ["**/adapter/verdict/**", "**/adapter/autoscaler/**", "!$test"]
          deny:
            - pkg: github.com/plumbline/plumbline/adapter/cluster
              desc: the judge and the model of the HPA do no I/O and keep no state
            - pkg: github.com/plumbline/plumbline/adapter/internal
              desc: the judge and the model of the HPA do no I/O and keep no state
            - pkg: github.com/plumbline/plumbline/backends/expiring
              desc: the judge and the model of the HPA do no I/O and keep no state
            - pkg: k8s.io/client-go
              desc: the judge and the model of the HPA do no I/O and keep no state
            - pkg: net
              desc: the judge and the model of the HPA do no I/O and keep no state
            - pkg: os
              desc: the judge and the model of the HPA do no I/O and keep no state
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/plumbline/plumbline]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
