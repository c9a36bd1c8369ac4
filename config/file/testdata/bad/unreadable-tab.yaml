metrics:
  - name: a
	prometheus: {query: up}
