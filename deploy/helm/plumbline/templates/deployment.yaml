{{- $leastGrace := add (int .Values.shutdownDelaySeconds) 10 }}
{{- if lt (int .Values.terminationGracePeriodSeconds) $leastGrace }}
{{- fail (printf "terminationGracePeriodSeconds must be at least %d, shutdownDelaySeconds plus 10, or a pod is killed while it still answers" $leastGrace) }}
{{- end }}
{{- $strategy := ternary (pick .Values.strategy "type") .Values.strategy (eq .Values.strategy.type "Recreate") }}
{{- if and .Values.hostNetwork (eq $strategy.type "RollingUpdate") }}
{{- /* A new pod cannot start on a node whose port an old pod holds, so one old pod must go first. */}}
{{- $unavailable := dig "rollingUpdate" "maxUnavailable" "25%" $strategy | toString }}
{{- $pods := ternary (div (mul (trimSuffix "%" $unavailable) .Values.replicas) 100) (int $unavailable) (hasSuffix "%" $unavailable) }}
{{- if eq (int $pods) 0 }}
{{- $strategy = dict "type" "RollingUpdate" "rollingUpdate" (dict "maxUnavailable" 1 "maxSurge" 0) }}
{{- end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "plumbline.metadata" (dict "root" $) | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy:
    {{- toYaml $strategy | nindent 4 }}
  selector:
    matchLabels:
      {{- include "plumbline.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "plumbline.labels" (list . .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "plumbline.serviceAccount" . }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ int .Values.terminationGracePeriodSeconds }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- if get $.Values $key }}
      {{- pick $.Values.AsMap $key | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "plumbline.selector" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: plumbline
          {{- with .Values.image }}
          image: {{ printf "%s%s" .repository (ternary (printf "@%s" .digest) (printf ":%s" (.tag | default $.Chart.AppVersion)) (ne .digest "")) | quote }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args:
            {{- include "plumbline.args" . | nindent 12 }}
          {{- with include "plumbline.env" . }}
          env:
            {{- . | nindent 12 }}
          {{- end }}
          {{- with .Values.envFrom }}
          envFrom:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: https
              containerPort: {{ int .Values.port }}
          startupProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          # No subPath: the kubelet never updates such a mount, and these are reloaded.
          volumeMounts:
            - {name: config, mountPath: /etc/plumbline/config, readOnly: true}
            {{- if not (include "plumbline.adapterMakesCertificate" .) }}
            - {name: tls, mountPath: /etc/plumbline/tls, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap:
            {{- with .Values.existingConfigMap }}
            name: {{ .name | default (include "plumbline.name" $) | quote }}
            items:
              - {key: {{ ternary .key "config.yaml" (ne .name "") | quote }}, path: config.yaml}
            {{- end }}
        {{- if not (include "plumbline.adapterMakesCertificate" .) }}
        - name: tls
          secret:
            secretName: {{ include "plumbline.tlsSecret" . | quote }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
