{{- if not .Values.mlflow.external.url }}
{{- $name := printf "%s-mlflow" (include "biasaudit.name" .) }}
{{- $mlflow := list . "mlflow" }}
{{- $values := .Values.mlflow.bundled }}
{{- $public := include "biasaudit.mlflowPublicUrl" . | urlParse }}
{{- /* MLflow answers 403 to any other Host header, and a port counts as part of it. */}}
{{- $hosts := list $public.host "localhost:*" "127.0.0.1:*" (printf "%s:*" $name) }}
{{- range list "" ".svc" ".svc.*" }}
{{- $hosts = append $hosts (printf "%s.%s%s:*" $name $.Release.Namespace .) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "biasaudit.labels" $mlflow | nindent 4 }}
spec:
  # SQLite takes one server.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "biasaudit.selector" $mlflow | nindent 6 }}
  template:
    metadata:
      labels: {{- include "biasaudit.labels" $mlflow | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      {{- include "biasaudit.pod" (list . $values) | nindent 6 }}
      containers:
        - name: mlflow
          image: {{ $values.image | default .Values.images.miner | quote }}
          {{- include "biasaudit.container" . | nindent 10 }}
          command:
            - sh
            - -c
            # A newer server refuses an older database.
            - >-
              if [ -s /data/mlflow.db ]; then python -m mlflow db upgrade sqlite:////data/mlflow.db; fi
              && exec python -m mlflow server "$@"
            - mlflow
          args:
            - --host=0.0.0.0
            - --port=5000
            - --workers=1
            - --backend-store-uri=sqlite:////data/mlflow.db
            - --artifacts-destination=/data/artifacts
            - {{ printf "--allowed-hosts=%s" (join "," $hosts) | quote }}
            - {{ printf "--cors-allowed-origins=%s://%s" $public.scheme $public.host | quote }}
          workingDir: /tmp
          env:
            - {name: HOME, value: /tmp}
            - {name: USER, value: biasaudit}
            - {name: MLFLOW_DISABLE_TELEMETRY, value: "true"}
            # Job workers serve nothing that an audit logs, and take 1.5 GB.
            - {name: MLFLOW_SERVER_ENABLE_JOB_EXECUTION, value: "false"}
          ports:
            - {name: http, containerPort: 5000}
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 10
          livenessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 30
            timeoutSeconds: 20
            failureThreshold: 6
          resources: {{ toJson $values.resources }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
        - name: data
          {{- if $values.persistence.enabled }}
          persistentVolumeClaim: {claimName: {{ include "biasaudit.mlflowClaim" . | quote }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "biasaudit.labels" $mlflow | nindent 4 }}
spec:
  selector: {{- include "biasaudit.selector" $mlflow | nindent 4 }}
  ports:
    - {name: http, port: 5000, targetPort: http}
{{- if and $values.persistence.enabled (not $values.persistence.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "biasaudit.labels" $mlflow | nindent 4 }}
  annotations:
    # It holds the evidence of every audit.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with $values.persistence.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote $values.persistence.size }}}
{{- end }}
{{- end }}
