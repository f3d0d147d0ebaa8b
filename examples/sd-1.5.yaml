# The paper's search, on Stable Diffusion 1.5. Sized for one 24 GB GPU.
apiVersion: biasaudit.dev/v1alpha1
kind: BiasAudit
metadata: {name: sd-1.5}
spec:
  model:
    name: stable-diffusion
    version: "1.5"
    diffusers:
      id: stable-diffusion-v1-5/stable-diffusion-v1-5
      variant: fp16
      options: {num_inference_steps: 30, guidance_scale: 7.5}
