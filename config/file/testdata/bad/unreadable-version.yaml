apiVersion: plumbline/v2
metrics: []
