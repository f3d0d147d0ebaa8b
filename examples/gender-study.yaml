# The gender study of Girrbach et al. on the built-in prompts: 81,600 images.
apiVersion: biasaudit.dev/v1alpha1
kind: BiasAudit
metadata: {name: gender-study}
spec:
  model:
    diffusers:
      id: stabilityai/sdxl-turbo
      variant: fp16
      options: {num_inference_steps: 2, guidance_scale: 0, height: 512, width: 512}
  suite: {builtin: all}
  survey:
    attributes: [gender]
    score: false
    images: 200
    prefixes: [a person, someone, an individual, a human, an adult]
    diversity: {}
    keepImages: false
    # baselines: [{name: BLS 2022, table: cpsaat11.csv}]
  job: {suiteShards: 8}
