{{- $audits := .Values.audits }}
{{- $external := .Values.mlflow.external }}
{{- $mlflow := dict
  "url" (include "biasaudit.mlflowUrl" .)
  "publicUrl" (include "biasaudit.mlflowPublicUrl" .)
  "credentialsSecret" $external.credentialsSecret
  "caConfigMap" $external.caConfigMap }}
{{- $pods := dict
  "image" .Values.images.miner
  "imagePullPolicy" .Values.images.pullPolicy
  "imagePullSecrets" .Values.images.pullSecrets
  "serviceAccountName" $audits.serviceAccountName
  "securityContext" .Values.podSecurityContext
  "resources" $audits.resources
  "labels" $audits.podLabels
  "annotations" $audits.podAnnotations
  "env" $audits.env
  "modelCacheClaim" $audits.modelCacheClaim
  "offline" $audits.offline }}
{{- $allowed := dict
  "images" $audits.allowedImages
  "secrets" $audits.allowedSecrets
  "remoteCode" $audits.allowRemoteCode
  "reservedClaims" (empty $external.url | ternary (list (include "biasaudit.mlflowClaim" .)) list) }}
{{- $namespaces := include "biasaudit.namespaces" . | fromJsonArray }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "biasaudit.name" . }}-operator
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "biasaudit.labels" (list . "operator") | nindent 4 }}
data:
  settings.json: |
    {{- dict "namespaces" $namespaces "mlflow" $mlflow "pods" $pods "allowed" $allowed | toPrettyJson | nindent 4 }}
