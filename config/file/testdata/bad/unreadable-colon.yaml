metrics:
  - name: a
    prometheus:
      query: label_replace(up, "a", "b: c", "", "")
