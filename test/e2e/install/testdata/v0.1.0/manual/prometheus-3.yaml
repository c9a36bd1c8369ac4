prometheus:
  query: service:requests:rate10m{service="shop"}
  validIf: up{job="shop"} == 1
