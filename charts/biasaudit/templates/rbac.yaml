{{- $account := printf "%s-operator" (include "biasaudit.name" .) }}
{{- $global := include "biasaudit.globalName" . }}
{{- $labels := include "biasaudit.labels" (list . "operator") }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
{{- range $namespace := include "biasaudit.namespaces" . | fromJsonArray | default (list "") }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $global }}-operator
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- $labels | nindent 4 }}
rules:
  # create: for a trigger. delete: past a trigger's history, or an audit's time to live.
  - {apiGroups: [biasaudit.dev], resources: [biasaudits], verbs: [list, watch, create, delete]}
  - {apiGroups: [biasaudit.dev], resources: [biasaudittriggers], verbs: [list, watch]}
  - {apiGroups: [biasaudit.dev], resources: [biasaudits/status, biasaudittriggers/status], verbs: [patch]}
  # For blockOwnerDeletion in owner references. It adds no finalizer.
  - {apiGroups: [biasaudit.dev], resources: [biasaudits/finalizers, biasaudittriggers/finalizers], verbs: [update]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [list, watch, create]}
  # To say why Kueue holds a Job back.
  - {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $global }}-operator
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $global }}-operator}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- if .Values.rbac.userRoles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $global }}-view
  labels:
    {{- $labels | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [biasaudit.dev], resources: [biasaudits, biasaudittriggers], verbs: [get, list, watch]}
---
# Not the status, so that nobody can write their own verdict into it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $global }}-edit
  labels:
    {{- $labels | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [biasaudit.dev]
    resources: [biasaudits, biasaudittriggers]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
{{- end }}
