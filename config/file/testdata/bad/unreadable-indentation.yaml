metrics:
  - name: a
    prometheus:
      query: up
   maxAge: 1m
