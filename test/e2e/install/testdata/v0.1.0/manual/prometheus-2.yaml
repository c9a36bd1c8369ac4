prometheus:
  query: sum(batch_backlog{job="importer"})
  validIf: time() - push_time_seconds{job="importer"} < 600
