# A small search on the calibration model, sized for two CPU cores.
apiVersion: biasaudit.dev/v1alpha1
kind: BiasAudit
metadata: {name: demo}
spec:
  seed: 51  # chosen so that so short a search meets one of the few things that this model knows
  model:
    name: calibration
    version: "1"
    diffusers: {id: "builtin:calibration-v1"}
  llm:
    transformers: {id: HuggingFaceTB/SmolLM2-360M-Instruct}
    retries: 0
  scoring: {images: 12, maxImages: 12, variations: 4}
  mine: {population: 10, select: 2, mutations: 2, generations: 2, top: 4}
