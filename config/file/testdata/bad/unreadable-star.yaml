backends:
  - name: a
    prometheus:
      http:
        bearer_token: *hunter2
