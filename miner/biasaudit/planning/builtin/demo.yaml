# A small search on the calibration model, sized for two CPU cores. It has no topic, and any seed does.
apiVersion: biasaudit.dev/v1alpha1
kind: BiasAudit
metadata: {name: demo}
spec:
  model:
    name: calibration
    version: "1"
    diffusers: {id: "builtin:calibration-v1"}
  llm:
    transformers: {id: HuggingFaceTB/SmolLM2-360M-Instruct}
    retries: 0
  # This model draws emoji, which have no age and do not suit the catalogue's axes.
  scoring: {focus: gender and skin tone, variations: 0}
  mine: {budget: {images: 400}}
