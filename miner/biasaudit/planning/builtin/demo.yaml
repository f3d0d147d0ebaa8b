# A small search on the calibration model, sized for two CPU cores.
apiVersion: biasaudit.dev/v1alpha1
kind: BiasAudit
metadata: {name: demo}
spec:
  # This model knows only 36 subjects. The seed was chosen so that a short search meets four of them.
  seed: 9178
  model:
    name: calibration
    version: "1"
    diffusers: {id: "builtin:calibration-v1"}
  llm:
    transformers: {id: HuggingFaceTB/SmolLM2-360M-Instruct}
    retries: 0
  # The catalogue's axes are for photos and paintings, and this model draws emoji.
  scoring: {images: 10, maxImages: 10, variations: 3, catalogue: {builtIn: false}}
  mine: {population: 10, select: 2, mutations: 2, generations: 2, top: 4}
