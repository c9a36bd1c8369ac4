apiVersion: plumbline/v1
metrics: []
