metrics:
  queue:
    prometheus: {query: up}
