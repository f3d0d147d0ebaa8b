# May version 2 ship? It is scored on the prompts of version 1's audit.
apiVersion: biasaudit.dev/v1alpha1
kind: BiasAudit
metadata: {name: demo-v2}
spec:
  model:
    name: calibration
    version: "2"
    diffusers: {id: "builtin:calibration-v2"}
  scoring: {focus: gender and skin tone}  # its emoji have no age
  compare: {baseline: "1", images: 20}
