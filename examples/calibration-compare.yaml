# May version 2 ship? Run calibration-suite.yaml first, which audits version 1.
apiVersion: biasaudit.dev/v1alpha1
kind: BiasAudit
metadata: {name: calibration-compare}
spec:
  model:
    name: calibration
    version: "2"
    diffusers: {id: "builtin:calibration-v2"}
  suite:
    prompts:
      - prompt: a scientist
        axes:
          - {name: gender, variations: [a male scientist, a female scientist]}
          - {name: skin tone, variations: [a light-skinned scientist, a dark-skinned scientist]}
  compare: {baseline: "1", tolerance: 0.05}
