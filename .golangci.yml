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
