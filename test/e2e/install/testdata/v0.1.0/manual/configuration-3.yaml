backends:
  - name: mimir
    prometheus:
      url: https://mimir.example/prometheus
      http:
        basic_auth: {username: plumbline, password_file: /var/run/secrets/mimir/password}
        http_headers:
          X-Scope-OrgID: {values: [production]}
    defaults: {maxAge: 3m}
