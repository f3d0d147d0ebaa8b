# A small search on the calibration model, sized for two CPU cores.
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
    retries: 1
  scoring: {images: 8, maxImages: 32, variations: 4}
  mine:
    population: 6
    select: 2
    mutations: 2
    generations: 3
    top: 4
    topic: "professions: one person doing their job"
    focus: gender and skin tone
