{{- $name := include "biasaudit.name" . }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}-test
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "biasaudit.labels" (list . "test") | nindent 4 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  {{- include "biasaudit.pod" (list . .Values.operator) | nindent 2 }}
  containers:
    - name: test
      {{- include "biasaudit.operatorContainer" . | nindent 6 }}
      command: [python, -m, biasaudit_operator.self_test]
      args:
        - http://{{ $name }}-operator:8080
        - {{ include "biasaudit.mlflowUrl" . | quote }}
  volumes: {{- include "biasaudit.operatorVolumes" . | nindent 4 }}
