{{- $audits := .Values.audits }}
{{- $external := .Values.mlflow.external }}
{{- $mlflow := dict
  "url" (include "biasaudit.mlflowUrl" .)
  "publicUrl" (include "biasaudit.mlflowPublicUrl" .)
  "credentialsSecret" $external.credentialsSecret
  "caConfigMap" $external.caConfigMap
  "workspace" $external.workspace }}
{{- range $audits.env }}
{{- if has .name (list "MLFLOW_TRACKING_URI" "MLFLOW_WORKSPACE") }}
{{- fail (printf "Set %s through mlflow.external, so that the operator uses it too" .name) }}
{{- end }}
{{- if eq .name "MLFLOW_REGISTRY_URI" }}
{{- fail "Remove MLFLOW_REGISTRY_URI from audits.env: triggers watch the tracking server's registry" }}
{{- end }}
{{- end }}
{{- if ne (empty $audits.llm.url) (empty $audits.llm.model) }}
{{- fail "audits.llm needs both its url and its model" }}
{{- end }}
{{- $pods := dict
  "image" .Values.images.miner
  "imagePullPolicy" .Values.images.pullPolicy
  "imagePullSecrets" .Values.images.pullSecrets
  "serviceAccountName" $audits.serviceAccountName
  "securityContext" .Values.podSecurityContext
  "labels" $audits.podLabels
  "annotations" $audits.podAnnotations
  "env" (concat (include "biasaudit.proxyEnv" . | fromJsonArray) $audits.env | default list)
  "caBundle" .Values.caBundleConfigMap }}
{{- range list "resources" "modelCacheClaim" "offline" "copiedLabels" "llm" "nodeSelector" "tolerations"
  "affinity" "priorityClassName" "runtimeClassName" "queue" "maxDeadlineSeconds" "maxParallelism" }}
{{- $_ := set $pods . (get $audits .) }}
{{- end }}
{{- $secrets := list }}
{{- range $audits.allowedSecrets }}
{{- $secrets = append $secrets (kindIs "string" . | ternary (dict "name" .) .) }}
{{- end }}
{{- $webhooks := dict }}
{{- range $name, $hook := .Values.triggers.webhooks }}
{{- $variable := include "biasaudit.webhookVariable" $name }}
{{- $_ := set $webhooks $name (dict "variable" $variable "namespaces" (default list $hook.namespaces)) }}
{{- end }}
{{- $allowed := dict
  "images" $audits.allowedImages
  "secrets" $secrets
  "modelOwners" (default dict $audits.modelOwners)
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
    {{- dict "namespaces" $namespaces "mlflow" $mlflow "pods" $pods "allowed" $allowed "webhooks" $webhooks | toPrettyJson | nindent 4 }}
