backends:
  - name: mimir
    prometheus:
      url: http://mimir:8080/prometheus
      http:
        authorization: {credentials_file: /etc/mimir/token}
        http_headers:
          X-Scope-OrgID: {values: [shop]}
  - name: amp
    prometheus:
      url: https://aps-workspaces.eu-central-1.amazonaws.com/workspaces/ws-example
      sigv4: {region: eu-central-1}
