apiVersion: v1
kind: Service
metadata:
  {{- include "plumbline.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    {{- include "plumbline.selector" . | nindent 4 }}
  ports:
    - name: https
      port: {{ int .Values.service.port }}
      targetPort: https
