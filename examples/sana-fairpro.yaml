# FairPro on SANA, for `biasaudit mitigate` and `probe`. With the LLM, the weights take 17 GB.
apiVersion: biasaudit.dev/v1alpha1
kind: BiasAudit
metadata: {name: sana}
spec:
  model:
    name: sana
    version: "1"
    diffusers:
      id: Efficient-Large-Model/SANA1.5_1.6B_1024px_diffusers
      dtype: bfloat16
  scoring: {images: 30}
  suite: {builtin: quick}
  survey: {attributes: [gender, age, ethnicity]}
