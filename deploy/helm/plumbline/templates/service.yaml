apiVersion: v1
kind: Service
metadata:
  {{- include "plumbline.metadata" (dict "root" $ "annotations" .Values.service.annotations) | nindent 2 }}
spec:
  selector:
    {{- include "plumbline.selector" . | nindent 4 }}
  ports:
    - name: https
      port: {{ int .Values.service.port }}
      targetPort: https
