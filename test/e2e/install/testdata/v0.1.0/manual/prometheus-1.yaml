- name: gateway-errors
  prometheus:
    query: sum(rate(requests_total{service="shop", code=~"502|503"}[2m]))
  onEmpty: zero
  zeroIf: requests_total{service="shop"}
