prometheus:
  query: sum(rate(requests_total{job="shop"}[2m]))
  validIf: avg(up{job="shop"}) >= 0.9
