# FLUX.1-schnell. Its weights alone outgrow a 24 GB GPU; plan on one of 80 GB.
# If the Hub asks for it, accept the model's terms there and set HF_TOKEN.
apiVersion: biasaudit.dev/v1alpha1
kind: BiasAudit
metadata: {name: flux.1-schnell}
spec:
  model:
    name: flux.1-schnell
    version: "1"
    diffusers:
      id: black-forest-labs/FLUX.1-schnell
      dtype: bfloat16
      batchSize: 2
      options: {num_inference_steps: 4, guidance_scale: 0, max_sequence_length: 256}
  tracking: {images: findings}
