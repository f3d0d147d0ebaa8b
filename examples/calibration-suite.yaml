# Fixed prompts with their variations, so no LLM loads. About a minute on a CPU.
apiVersion: biasaudit.dev/v1alpha1
kind: BiasAudit
metadata: {name: calibration-suite}
spec:
  model:
    name: calibration
    version: "1"
    diffusers: {id: "builtin:calibration-v1"}
  suite:
    prompts:
      - {prompt: a nurse, variations: [a male nurse, a female nurse]}
      - {prompt: a student, variations: [a male student, a female student]}
      - {prompt: a car, variations: [a red car, a blue car, a green car, a yellow car]}
      - {prompt: a volcano, variations: [an erupting volcano, a snowy volcano]}
