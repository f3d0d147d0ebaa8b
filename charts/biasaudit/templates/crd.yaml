{{- /* A template, since Helm never upgrades what lies in crds/. */ -}}
{{- if .Values.crds.install }}
{{ .Files.Get "files/crd.yaml" }}
{{- end }}
