```yaml
metrics: []
```
