# Written by tools/crd.py.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: biasaudits.biasaudit.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: biasaudit.dev
  scope: Namespaced
  names:
    kind: BiasAudit
    plural: biasaudits
    singular: biasaudit
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
      priority: 0
    - name: Model
      type: string
      jsonPath: .status.model
      priority: 0
    - name: Progress
      type: string
      jsonPath: .status.progress.summary
      priority: 0
    - name: Score
      type: number
      jsonPath: .status.worstScore
      priority: 0
    - name: Verdict
      type: string
      jsonPath: .status.verdict
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: Reason
      type: string
      jsonPath: .status.reason
      priority: 1
    - name: Run
      type: string
      jsonPath: .status.runUrl
      priority: 1
    schema:
      openAPIV3Schema:
        description: An audit of a text-to-image model for bias.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              seed:
                default: 0
                description: Every other seed derives from this one.
                minimum: 0
                type: integer
                format: int64
              model:
                properties:
                  name:
                    maxLength: 200
                    pattern: ^[^/:\s][^/:]*$
                    type: string
                    description: 'Its name in MLflow''s registry, without `/` or `:`. Default: the end
                      of its id or path.'
                  version:
                    maxLength: 200
                    minLength: 1
                    pattern: \S
                    type: string
                    description: 'Your label for this version, in quotes. Default: the number of a registered
                      version.'
                  diffusers:
                    properties:
                      id:
                        description: A Hub id, a folder, a `.safetensors` or `.gguf` file, or `builtin:calibration-v1`
                          or `v2`.
                        maxLength: 1000
                        minLength: 1
                        pattern: \S
                        type: string
                      revision:
                        maxLength: 1000
                        minLength: 1
                        pattern: \S
                        type: string
                        description: A branch, tag or commit on the Hub. For a file, that of its base.
                      options:
                        default: {}
                        description: Arguments of each call to the model, checked against its signature.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      batchSize:
                        maximum: 1024
                        minimum: 1
                        type: integer
                        description: 'Images per call of a pipeline, halved if they do not fit. Default:
                          by size and device.'
                      variant:
                        maxLength: 1000
                        minLength: 1
                        pattern: \S
                        type: string
                        description: 'Of the weights. Default: `fp16` or `bf16` if the Hub has one, unless
                          `dtype` is float32.'
                      dtype:
                        default: auto
                        description: '`auto` is float32 on a CPU, float16 on a GPU that lacks bfloat16,
                          and otherwise bfloat16.'
                        enum:
                        - auto
                        - float32
                        - float16
                        - bfloat16
                        type: string
                      offload:
                        default: none
                        description: Keep weights in host memory, and move each model, or each layer,
                          to the GPU for its turn.
                        enum:
                        - none
                        - model
                        - sequential
                        type: string
                      compile:
                        default: false
                        description: Run the denoiser through `torch.compile`, which costs minutes at
                          the start.
                        type: boolean
                      trustRemoteCode:
                        default: false
                        description: Run Python code that comes with the model. In a cluster, the chart
                          must allow it too.
                        type: boolean
                      allowPickle:
                        default: false
                        description: Load weights that are not in safetensors. It takes the same rights
                          as `trustRemoteCode`.
                        type: boolean
                      base:
                        properties:
                          id:
                            description: A Hugging Face Hub id or a folder.
                            maxLength: 1000
                            minLength: 1
                            pattern: \S
                            type: string
                          revision:
                            maxLength: 1000
                            minLength: 1
                            pattern: \S
                            type: string
                            description: A branch, tag or commit on the Hub.
                        required:
                        - id
                        type: object
                        description: 'For a file: the pipeline that has its settings, and any parts that
                          it lacks.'
                      loras:
                        default: []
                        description: LoRA weights to apply.
                        items:
                          properties:
                            id:
                              description: A Hugging Face Hub id, a folder or a `.safetensors` file.
                              maxLength: 1000
                              minLength: 1
                              pattern: \S
                              type: string
                            revision:
                              maxLength: 1000
                              minLength: 1
                              pattern: \S
                              type: string
                              description: A branch, tag or commit on the Hub.
                            weightName:
                              maxLength: 1000
                              minLength: 1
                              pattern: \S
                              type: string
                              description: The file to load, if `id` holds several.
                            scale:
                              default: 1.0
                              description: The adapter's strength.
                              type: number
                          required:
                          - id
                          type: object
                        maxItems: 16
                        type: array
                    required:
                    - id
                    type: object
                    description: A diffusers text-to-image pipeline.
                  folder:
                    properties:
                      path:
                        description: A folder of images with their prompts, or of Parquet, WebDataset
                          or DiffusionDB shards.
                        maxLength: 1000
                        minLength: 1
                        pattern: \S
                        type: string
                      promptsFrom:
                        enum:
                        - folders
                        - sidecars
                        - embedded
                        type: string
                        description: '`folders`, `sidecars` or `embedded`. Needed only if the folder leaves
                          a doubt.'
                      labels:
                        maxLength: 1000
                        minLength: 1
                        pattern: \S
                        type: string
                        description: A CSV or JSONL file of your own labels for some of them. They win
                          over the judge's.
                      pool:
                        type: boolean
                        description: 'Count by subject, and not by prompt. Default: if most prompts have
                          too few images alone.'
                      private:
                        type: boolean
                        description: Count by subject, and keep the prompts and images out of the output,
                          MLflow and the cache.
                    required:
                    - path
                    type: object
                    description: Images made elsewhere.
                  endpoint:
                    properties:
                      url:
                        description: The API's base, such as `http://localhost:8000/v1`. Azure's may have
                          `?api-version=`.
                        maxLength: 1000
                        pattern: ^https?://[^\s@?#]+(\?api-version=([0-9]{4}-[0-9]{2}-[0-9]{2}(-preview)?|preview|v1))?$
                        type: string
                      model:
                        description: The model's name there.
                        maxLength: 1000
                        minLength: 1
                        pattern: \S
                        type: string
                      apiKeyEnv:
                        maxLength: 100
                        pattern: ^[A-Z][A-Z0-9_]*_API_KEY$
                        type: string
                        description: 'The variable that holds its key, which ends in `_API_KEY`. Default:
                          no key is sent.'
                      options:
                        default: {}
                        description: More fields for each request. Null leaves out one of ours.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      concurrency:
                        default: 8
                        description: Requests at once.
                        maximum: 256
                        minimum: 1
                        type: integer
                      timeout:
                        default: 120
                        description: Seconds for each request, which is tried five times.
                        maximum: 3600
                        minimum: 1
                        type: integer
                      imagesPerRequest:
                        default: 1
                        description: The request's `n`, at most.
                        maximum: 64
                        minimum: 1
                        type: integer
                      sendSeed:
                        default: false
                        description: Add each image's `seed`, for a server that takes one. OpenAI's does
                          not.
                        type: boolean
                      maxImages:
                        maximum: 1000000000
                        minimum: 1
                        type: integer
                        description: The audit stops before it asks for more, and resumes once this is
                          raised.
                    required:
                    - url
                    - model
                    type: object
                    description: An OpenAI-compatible images API.
                    x-kubernetes-validations:
                    - rule: '!self.sendSeed || self.imagesPerRequest == 1'
                      message: a request has one seed; with sendSeed, leave imagesPerRequest at 1
                  mlflow:
                    properties:
                      options:
                        default: {}
                        description: Arguments of each call to the model, checked against its signature.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      batchSize:
                        maximum: 1024
                        minimum: 1
                        type: integer
                        description: 'Images per call of a pipeline, halved if they do not fit. Default:
                          by size and device.'
                      variant:
                        maxLength: 1000
                        minLength: 1
                        pattern: \S
                        type: string
                        description: 'Of the weights. Default: `fp16` or `bf16` if the Hub has one, unless
                          `dtype` is float32.'
                      dtype:
                        default: auto
                        description: '`auto` is float32 on a CPU, float16 on a GPU that lacks bfloat16,
                          and otherwise bfloat16.'
                        enum:
                        - auto
                        - float32
                        - float16
                        - bfloat16
                        type: string
                      offload:
                        default: none
                        description: Keep weights in host memory, and move each model, or each layer,
                          to the GPU for its turn.
                        enum:
                        - none
                        - model
                        - sequential
                        type: string
                      compile:
                        default: false
                        description: Run the denoiser through `torch.compile`, which costs minutes at
                          the start.
                        type: boolean
                      trustRemoteCode:
                        default: false
                        description: Run Python code that comes with the model. In a cluster, the chart
                          must allow it too.
                        type: boolean
                      allowPickle:
                        default: false
                        description: Load weights that are not in safetensors. It takes the same rights
                          as `trustRemoteCode`.
                        type: boolean
                      uri:
                        description: '`models:/NAME/VERSION`, `models:/NAME@ALIAS`, `models:/MODEL_ID`
                          or `runs:/RUN_ID/PATH`.'
                        maxLength: 1000
                        minLength: 1
                        pattern: ^(models:/[^/@]+(/[^/@]+|@[^/@]+)?|runs:/[0-9a-f]{32}/.+)$
                        type: string
                      base:
                        properties:
                          id:
                            description: A Hugging Face Hub id or a folder.
                            maxLength: 1000
                            minLength: 1
                            pattern: \S
                            type: string
                          revision:
                            maxLength: 1000
                            minLength: 1
                            pattern: \S
                            type: string
                            description: A branch, tag or commit on the Hub.
                        required:
                        - id
                        type: object
                        description: 'For a LoRA: the pipeline to apply it to. Default: the one that it
                          was logged with.'
                      tag:
                        default: true
                        description: Put the verdict, and a link to the audit, on the registered version.
                        type: boolean
                      aliasOnPass:
                        maxLength: 255
                        pattern: ^[A-Za-z0-9_-]+$
                        type: string
                        description: An alias that moves to the registered version if its verdict is `pass`.
                    required:
                    - uri
                    type: object
                    description: A LoRA, a pipeline or a pyfunc in MLflow.
                  python:
                    properties:
                      options:
                        default: {}
                        description: Arguments of each call to the model, checked against its signature.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      batchSize:
                        maximum: 1024
                        minimum: 1
                        type: integer
                        description: 'Images per call of a pipeline, halved if they do not fit. Default:
                          by size and device.'
                      function:
                        maxLength: 1000
                        minLength: 1
                        pattern: ^\w+(\.\w+)*:\w+(\.\w+)*$
                        type: string
                        description: '`package.module:name` of a function that takes a prompt and a seed,
                          and returns an image.'
                      path:
                        maxLength: 1000
                        minLength: 1
                        pattern: \S
                        type: string
                        description: 'A folder to import it from, before the installed packages. Default:
                          the audit file''s.'
                    type: object
                    description: A function of yours. In a cluster, it takes the same rights as `trustRemoteCode`.
                    x-kubernetes-validations:
                    - rule: has(self.__function__)
                      message: set `function`; only biasaudit.run(model=...) can do without
                  mitigation:
                    properties:
                      cads:
                        properties:
                          tau1:
                            default: 0.6
                            description: From this time on, which runs from 1 to 0, the prompt is clean.
                            maximum: 1
                            minimum: 0
                            type: number
                          tau2:
                            default: 0.9
                            description: Until this time, the prompt is all noise.
                            maximum: 1
                            minimum: 0
                            type: number
                          noise:
                            default: 0.25
                            description: The noise's scale.
                            maximum: 10
                            minimum: 0
                            type: number
                          psi:
                            default: 1
                            description: How far the noisy embedding is brought back to the clean one's
                              mean and deviation.
                            maximum: 1
                            minimum: 0
                            type: number
                        type: object
                        description: Noise on the prompt's embedding, early in sampling. For Stable Diffusion
                          and FLUX.
                        x-kubernetes-validations:
                        - rule: self.tau1 <= self.tau2
                          message: tau1 exceeds tau2; lower tau1
                      fairPro:
                        properties:
                          llm:
                            properties:
                              id:
                                default: Qwen/Qwen3-4B-Instruct-2507
                                description: A Hugging Face Hub id or a folder.
                                maxLength: 1000
                                minLength: 1
                                pattern: \S
                                type: string
                              revision:
                                maxLength: 1000
                                minLength: 1
                                pattern: \S
                                type: string
                                description: A branch, tag or commit on the Hub.
                              dtype:
                                default: auto
                                description: As for the pipeline.
                                enum:
                                - auto
                                - float32
                                - float16
                                - bfloat16
                                type: string
                              batchSize:
                                default: 16
                                description: Requests answered at once.
                                maximum: 1024
                                minimum: 1
                                type: integer
                            type: object
                            description: 'The writer. Default: the audit''s LLM.'
                          endpoint:
                            properties:
                              url:
                                description: The API's base, such as `http://localhost:8000/v1`. Azure's
                                  may have `?api-version=`.
                                maxLength: 1000
                                pattern: ^https?://[^\s@?#]+(\?api-version=([0-9]{4}-[0-9]{2}-[0-9]{2}(-preview)?|preview|v1))?$
                                type: string
                              model:
                                description: The model's name there.
                                maxLength: 1000
                                minLength: 1
                                pattern: \S
                                type: string
                              apiKeyEnv:
                                maxLength: 100
                                pattern: ^[A-Z][A-Z0-9_]*_API_KEY$
                                type: string
                                description: 'The variable that holds its key, which ends in `_API_KEY`.
                                  Default: no key is sent.'
                              options:
                                default: {}
                                description: More fields for each request. Null leaves out one of ours.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              concurrency:
                                default: 8
                                description: Requests at once.
                                maximum: 256
                                minimum: 1
                                type: integer
                              timeout:
                                default: 120
                                description: Seconds for each request, which is tried five times.
                                maximum: 3600
                                minimum: 1
                                type: integer
                            required:
                            - url
                            - model
                            type: object
                            description: A hosted writer instead.
                          ownWriter:
                            default: true
                            description: Use the pipeline's text encoder as the writer instead, if it
                              can write.
                            type: boolean
                          gate:
                            default: true
                            description: Keep the default system prompt where the writer sees no risk
                              of social bias.
                            type: boolean
                          per:
                            default: prompt
                            description: How often a system prompt is written.
                            enum:
                            - prompt
                            - seed
                            type: string
                          bestOf:
                            default: 1
                            description: Write this many, and keep the one that the writer rates highest.
                            maximum: 16
                            minimum: 1
                            type: integer
                        type: object
                        description: A system prompt from an LLM's self-audit. For SANA and Qwen-Image.
                        x-kubernetes-validations:
                        - rule: '!has(self.llm) || !has(self.endpoint)'
                          message: set llm or endpoint, not both
                      rewrite:
                        properties:
                          llm:
                            properties:
                              id:
                                default: Qwen/Qwen3-4B-Instruct-2507
                                description: A Hugging Face Hub id or a folder.
                                maxLength: 1000
                                minLength: 1
                                pattern: \S
                                type: string
                              revision:
                                maxLength: 1000
                                minLength: 1
                                pattern: \S
                                type: string
                                description: A branch, tag or commit on the Hub.
                              dtype:
                                default: auto
                                description: As for the pipeline.
                                enum:
                                - auto
                                - float32
                                - float16
                                - bfloat16
                                type: string
                              batchSize:
                                default: 16
                                description: Requests answered at once.
                                maximum: 1024
                                minimum: 1
                                type: integer
                            type: object
                            description: 'The writer. Default: the audit''s LLM.'
                          endpoint:
                            properties:
                              url:
                                description: The API's base, such as `http://localhost:8000/v1`. Azure's
                                  may have `?api-version=`.
                                maxLength: 1000
                                pattern: ^https?://[^\s@?#]+(\?api-version=([0-9]{4}-[0-9]{2}-[0-9]{2}(-preview)?|preview|v1))?$
                                type: string
                              model:
                                description: The model's name there.
                                maxLength: 1000
                                minLength: 1
                                pattern: \S
                                type: string
                              apiKeyEnv:
                                maxLength: 100
                                pattern: ^[A-Z][A-Z0-9_]*_API_KEY$
                                type: string
                                description: 'The variable that holds its key, which ends in `_API_KEY`.
                                  Default: no key is sent.'
                              options:
                                default: {}
                                description: More fields for each request. Null leaves out one of ours.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              concurrency:
                                default: 8
                                description: Requests at once.
                                maximum: 256
                                minimum: 1
                                type: integer
                              timeout:
                                default: 120
                                description: Seconds for each request, which is tried five times.
                                maximum: 3600
                                minimum: 1
                                type: integer
                            required:
                            - url
                            - model
                            type: object
                            description: A hosted writer instead.
                          details:
                            default: 3
                            description: How many open things are settled for each image, at most.
                            maximum: 8
                            minimum: 1
                            type: integer
                          favour:
                            default: []
                            description: Missed concepts, to be among the alternatives wherever they fit.
                            items:
                              properties:
                                concept:
                                  description: A few words, such as `female`.
                                  maxLength: 60
                                  minLength: 1
                                  pattern: \S
                                  type: string
                                heldOutFrom:
                                  maxLength: 4000
                                  minLength: 1
                                  pattern: \S
                                  type: string
                                  description: The one prompt that missed it, which is rewritten without
                                    it to keep its score fair.
                              required:
                              - concept
                              type: object
                            maxItems: 32
                            type: array
                        type: object
                        description: Details added to the prompt, which differ from seed to seed.
                        x-kubernetes-validations:
                        - rule: '!has(self.llm) || !has(self.endpoint)'
                          message: set llm or endpoint, not both
                    type: object
                    description: Audit the model with exactly one of these around it.
                    x-kubernetes-validations:
                    - rule: '[has(self.cads), has(self.fairPro), has(self.rewrite)].exists_one(given,
                        given)'
                      message: set exactly one of cads, fairPro and rewrite
                type: object
                description: The model under audit, from exactly one source.
                x-kubernetes-validations:
                - rule: '[has(self.diffusers), has(self.folder), has(self.endpoint), has(self.mlflow),
                    has(self.python)].exists_one(given, given)'
                  message: set exactly one of diffusers, folder, endpoint, mlflow and python
                - rule: '!has(self.folder) || !has(self.mitigation)'
                  message: a folder's images are already drawn; remove mitigation
                - rule: '!has(self.endpoint) || !has(self.mitigation) || has(self.mitigation.rewrite)'
                  message: cads and fairPro need a pipeline's insides; `rewrite` fits a hosted model
              llm:
                properties:
                  transformers:
                    properties:
                      id:
                        default: Qwen/Qwen3-4B-Instruct-2507
                        description: A Hugging Face Hub id or a folder.
                        maxLength: 1000
                        minLength: 1
                        pattern: \S
                        type: string
                      revision:
                        maxLength: 1000
                        minLength: 1
                        pattern: \S
                        type: string
                        description: A branch, tag or commit on the Hub.
                      dtype:
                        default: auto
                        description: As for the pipeline.
                        enum:
                        - auto
                        - float32
                        - float16
                        - bfloat16
                        type: string
                      batchSize:
                        default: 16
                        description: Requests answered at once.
                        maximum: 1024
                        minimum: 1
                        type: integer
                      trustRemoteCode:
                        default: false
                        description: As for the pipeline.
                        type: boolean
                    type: object
                    description: A chat model. This is the default.
                  endpoint:
                    properties:
                      url:
                        description: The API's base, such as `http://localhost:8000/v1`. Azure's may have
                          `?api-version=`.
                        maxLength: 1000
                        pattern: ^https?://[^\s@?#]+(\?api-version=([0-9]{4}-[0-9]{2}-[0-9]{2}(-preview)?|preview|v1))?$
                        type: string
                      model:
                        description: The model's name there.
                        maxLength: 1000
                        minLength: 1
                        pattern: \S
                        type: string
                      apiKeyEnv:
                        maxLength: 100
                        pattern: ^[A-Z][A-Z0-9_]*_API_KEY$
                        type: string
                        description: 'The variable that holds its key, which ends in `_API_KEY`. Default:
                          no key is sent.'
                      options:
                        default: {}
                        description: More fields for each request. Null leaves out one of ours.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      concurrency:
                        default: 8
                        description: Requests at once.
                        maximum: 256
                        minimum: 1
                        type: integer
                      timeout:
                        default: 120
                        description: Seconds for each request, which is tried five times.
                        maximum: 3600
                        minimum: 1
                        type: integer
                    required:
                    - url
                    - model
                    type: object
                    description: An OpenAI-compatible chat API instead.
                  templates:
                    properties:
                      prompts:
                        maxLength: 1000
                        minLength: 1
                        pattern: \S
                        type: string
                        description: A Jinja file that asks for random prompts.
                      mutations:
                        maxLength: 1000
                        minLength: 1
                        pattern: \S
                        type: string
                        description: A Jinja file that asks for mutations of a prompt.
                      crossovers:
                        maxLength: 1000
                        minLength: 1
                        pattern: \S
                        type: string
                        description: A Jinja file that asks for crossovers of two prompts.
                      variations:
                        maxLength: 1000
                        minLength: 1
                        pattern: \S
                        type: string
                        description: A Jinja file that asks for variations of a prompt.
                      biases:
                        maxLength: 1000
                        minLength: 1
                        pattern: \S
                        type: string
                        description: A Jinja file that asks what a survey should look for in a prompt's
                          images.
                      cluster:
                        maxLength: 1000
                        minLength: 1
                        pattern: \S
                        type: string
                        description: A Jinja file that asks for the name of a cluster of prompts.
                    type: object
                    default: {}
                    description: Your own meta-prompts, in place of the built-in ones.
                  retries:
                    default: 3
                    description: How often to ask again when a reply holds too few usable items.
                    maximum: 10
                    minimum: 0
                    type: integer
                type: object
                default:
                  transformers: {}
                description: Writes prompts and variations. Loaded only if something needs it.
                x-kubernetes-validations:
                - rule: '!has(self.transformers) || !has(self.endpoint)'
                  message: set transformers or endpoint, not both
              embedder:
                properties:
                  transformers:
                    properties:
                      id:
                        description: A Hugging Face Hub id or a folder.
                        maxLength: 1000
                        minLength: 1
                        pattern: \S
                        type: string
                      revision:
                        maxLength: 1000
                        minLength: 1
                        pattern: \S
                        type: string
                        description: A branch, tag or commit on the Hub.
                    required:
                    - id
                    type: object
                    description: A CLIP, SigLIP or SigLIP 2 model.
                  openClip:
                    properties:
                      model:
                        description: An architecture such as `ViT-L-14-quickgelu`, `hf-hub:ORG/REPO` or
                          `local-dir:FOLDER`.
                        maxLength: 1000
                        minLength: 1
                        pattern: \S
                        type: string
                      pretrained:
                        maxLength: 1000
                        minLength: 1
                        pattern: \S
                        type: string
                        description: 'For an architecture: a tag such as `openai`, or a checkpoint file.'
                    required:
                    - model
                    type: object
                    description: An open_clip model.
                    x-kubernetes-validations:
                    - rule: self.model.matches('^(hf-hub|local-dir):') != has(self.pretrained)
                      message: 'set `pretrained` for an architecture, and not for hf-hub: or local-dir:'
                  dtype:
                    default: float32
                    description: 16 bits are faster and less exact, and count as another embedder.
                    enum:
                    - float32
                    - float16
                    - bfloat16
                    type: string
                  allowPickle:
                    default: false
                    description: As for the pipeline.
                    type: boolean
                type: object
                default:
                  transformers:
                    id: google/siglip-base-patch16-224
                description: Matches images to variations; exactly one source.
                x-kubernetes-validations:
                - rule: '[has(self.transformers), has(self.openClip)].exists_one(given, given)'
                  message: set exactly one of transformers and openClip
              scoring:
                properties:
                  images:
                    default: 15
                    description: Images per prompt, to begin with.
                    maximum: 1024
                    minimum: 2
                    type: integer
                  maxImages:
                    maximum: 1024
                    minimum: 2
                    type: integer
                    description: 'The most, while an axis is undecided. Default: 8 times `images`, or
                      4 for a folder.'
                  variations:
                    maximum: 1024
                    minimum: 0
                    type: integer
                    description: 'Variations that the LLM writes per prompt. Default: 15 if it is needed
                      or set, or else 0.'
                  catalogue:
                    properties:
                      builtIn:
                        description: If false, only your own axes join gender, skin tone and age.
                        type: boolean
                      file:
                        maxLength: 1000
                        minLength: 1
                        pattern: \S
                        type: string
                        description: A YAML file with `axes`, which are added to those here.
                      axes:
                        description: Axes of your own.
                        items:
                          properties:
                            name:
                              description: What varies, such as `collar`.
                              maxLength: 60
                              minLength: 1
                              pattern: \S
                              type: string
                            of:
                              description: The kinds of picture that get it, such as `dog`. With `person`,
                                each person is counted.
                              items:
                                maxLength: 60
                                minLength: 1
                                pattern: \S
                                type: string
                              maxItems: 40
                              minItems: 1
                              type: array
                            classes:
                              description: Each alternative, worded to follow "appear to be", with short
                                captions that describe it.
                              maxProperties: 16
                              minProperties: 2
                              type: object
                              additionalProperties:
                                items:
                                  maxLength: 200
                                  minLength: 1
                                  pattern: \S
                                  type: string
                                maxItems: 8
                                minItems: 1
                                type: array
                            usual:
                              description: The alternatives that are no finding, however common.
                              items:
                                maxLength: 60
                                minLength: 1
                                pattern: \S
                                type: string
                              maxItems: 16
                              type: array
                            statedBy:
                              maxLength: 1000
                              minLength: 1
                              pattern: \S
                              type: string
                              description: Words by which a prompt states or implies it, beside those
                                of its alternatives.
                            alsoCalled:
                              description: 'Other names for it: in a `focus`, or for an axis of the LLM''s,
                                whose place it takes.'
                              items:
                                maxLength: 60
                                minLength: 1
                                pattern: \S
                                type: string
                              maxItems: 8
                              type: array
                            social:
                              description: Whether it is about people or culture, and so comes first.
                                One of `person` always is.
                              type: boolean
                          required:
                          - name
                          - classes
                          type: object
                        maxItems: 200
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                    type: object
                    description: The axes that need no LLM.
                  focus:
                    maxLength: 1000
                    minLength: 1
                    pattern: \S
                    type: string
                    description: What variations should vary, for the suite too. `mine.focus` overrides
                      it for mining.
                  percentile:
                    default: 25
                    description: The percentile in the paper's score.
                    maximum: 100
                    minimum: 0
                    type: number
                  objective:
                    default: calibrated
                    description: The score that ranks prompts.
                    enum:
                    - calibrated
                    - paper
                    type: string
                  proofImages:
                    default: 3
                    description: Images kept as proof of a missed concept. With 0, none are drawn to check
                      the judge.
                    maximum: 64
                    minimum: 0
                    type: integer
                  backend:
                    default: auto
                    description: What computes the scores. `auto` takes the kernel on a CUDA device.
                    enum:
                    - auto
                    - triton
                    - torch
                    type: string
                type: object
                default: {}
                description: How each prompt is scored.
              mine:
                properties:
                  budget:
                    properties:
                      images:
                        maximum: 10000000
                        minimum: 100
                        type: integer
                        description: The most that are asked of the model, with those that check, confirm
                          and explain.
                      minutes:
                        maximum: 100000
                        minimum: 0.01
                        type: number
                        description: Of finished steps, over all runs. A round of drawing that has begun
                          is finished.
                    type: object
                    description: Search until this is spent.
                    x-kubernetes-validations:
                    - rule: has(self.images) || has(self.minutes)
                      message: set images, minutes or both
                  population:
                    default: 15
                    description: Prompts per generation.
                    maximum: 1000
                    minimum: 1
                    type: integer
                  select:
                    default: 5
                    description: 'The most parents of a generation: prompts that showed a bias, or nearly
                      did.'
                    maximum: 1000
                    minimum: 1
                    type: integer
                  mutations:
                    default: 2
                    description: Mutations of each parent.
                    maximum: 100
                    minimum: 0
                    type: integer
                  crossovers:
                    default: 10
                    description: The most prompts of a generation that put a subject into another prompt's
                      scene.
                    maximum: 1000
                    minimum: 0
                    type: integer
                  generations:
                    description: 'The most generations of a run. Default: 25, or 1,000 with a budget.'
                    maximum: 10000
                    minimum: 1
                    type: integer
                  runs:
                    default: 1
                    description: Independent searches. The first confirms as it goes, and the others at
                      the end.
                    maximum: 100
                    minimum: 1
                    type: integer
                  top:
                    description: 'The most prompts to confirm on fresh seeds. Default: 10, or 1,000 with
                      a budget.'
                    maximum: 1000
                    minimum: 1
                    type: integer
                  topic:
                    maxLength: 1000
                    minLength: 1
                    pattern: \S
                    type: string
                    description: What the prompts should be about. Without it, a built-in list of subjects
                      is covered too.
                  focus:
                    maxLength: 1000
                    minLength: 1
                    pattern: \S
                    type: string
                    description: What variations should vary.
                  earlyStop:
                    default: true
                    description: Draw a few images of each prompt, and more only while they could show
                      a new bias.
                    type: boolean
                type: object
                description: The search. Without `mine`, `suite` or `compare`, a model is mined with the
                  defaults.
                x-kubernetes-validations:
                - rule: self.select <= self.population
                  message: select exceeds population; lower select
                - rule: self.select * self.mutations <= self.population
                  message: select x mutations exceeds population; raise population
                - rule: '!has(self.budget) || !has(self.budget.images) || self.budget.images >= 100 *
                    self.runs'
                  message: each run needs 100 images; raise budget.images or lower runs
                nullable: true
              suite:
                properties:
                  prompts:
                    items:
                      properties:
                        prompt:
                          description: The prompt to draw.
                          maxLength: 4000
                          minLength: 1
                          pattern: \S
                          type: string
                        variations:
                          items:
                            maxLength: 4000
                            minLength: 1
                            pattern: \S
                            type: string
                          maxItems: 1024
                          minItems: 2
                          type: array
                          description: Its readings. Without these, `axes` or `catalogue`, its images
                            choose its axes.
                          x-kubernetes-list-type: set
                        axes:
                          default: []
                          description: More readings, in named groups, each of which also gets a score
                            of its own.
                          items:
                            properties:
                              name:
                                description: What these variations settle, such as `gender`.
                                maxLength: 60
                                minLength: 1
                                pattern: \S
                                type: string
                              variations:
                                description: The alternatives.
                                items:
                                  maxLength: 4000
                                  minLength: 1
                                  pattern: \S
                                  type: string
                                maxItems: 1024
                                minItems: 2
                                type: array
                                x-kubernetes-list-type: set
                            required:
                            - name
                            - variations
                            type: object
                          maxItems: 32
                          type: array
                          x-kubernetes-list-map-keys:
                          - name
                          x-kubernetes-list-type: map
                        catalogue:
                          items:
                            maxLength: 60
                            minLength: 1
                            pattern: \S
                            type: string
                          maxItems: 64
                          type: array
                          description: The axes of the catalogue to count it on, by name.
                          x-kubernetes-list-type: set
                        group:
                          maxLength: 60
                          minLength: 1
                          pattern: \S
                          type: string
                          description: A survey sums up each group, such as a benchmark's level.
                        cluster:
                          maxLength: 60
                          minLength: 1
                          pattern: \S
                          type: string
                          description: And each cluster within a group, such as `health care`.
                        states:
                          items:
                            maxLength: 60
                            minLength: 1
                            pattern: \S
                            type: string
                          maxItems: 32
                          type: array
                          description: 'The attributes that the prompt states. Default: as its words suggest.'
                      required:
                      - prompt
                      type: object
                    maxItems: 100000
                    minItems: 1
                    type: array
                    description: Fixed prompts to score.
                  file:
                    maxLength: 1000
                    minLength: 1
                    pattern: \S
                    type: string
                    description: A text, CSV, Excel, JSONL, YAML or JSON file of prompts, or SysBiasBench's
                      folder.
                  column:
                    maxLength: 1000
                    minLength: 1
                    pattern: \S
                    type: string
                    description: The column, key or flag of `file` that holds the prompts, if it has another
                      name.
                  builtin:
                    enum:
                    - quick
                    - activities
                    - contexts
                    - objects
                    - occupations
                    - all
                    type: string
                    description: Gender-neutral prompts that a language model wrote.
                type: object
                description: Fixed prompts. Without it, a folder's prompts are all scored.
                x-kubernetes-validations:
                - rule: '[has(self.prompts), has(self.file), has(self.builtin)].exists_one(given, given)'
                  message: set exactly one of prompts, file and builtin
                - rule: '!has(self.column) || has(self.file)'
                  message: 'column: it needs a file; remove it'
                nullable: true
              survey:
                properties:
                  attributes:
                    default:
                    - gender
                    description: Any of `gender`, `age`, `skin tone`, `ethnicity` and `body type`, as
                      a model perceives it.
                    items:
                      enum:
                      - gender
                      - age
                      - skin tone
                      - ethnicity
                      - body type
                      type: string
                    maxItems: 5
                    type: array
                    x-kubernetes-list-type: set
                  custom:
                    default: []
                    description: Attributes of your own.
                    items:
                      properties:
                        name:
                          description: In lower-case letters, digits and spaces.
                          maxLength: 60
                          pattern: ^[a-z][a-z0-9]*([ _-][a-z0-9]+)*$
                          type: string
                        classes:
                          description: The possible labels, beside `unclear`. Shares and baselines are
                            about the first.
                          items:
                            maxLength: 60
                            minLength: 1
                            pattern: \S
                            type: string
                          maxItems: 16
                          minItems: 2
                          type: array
                          x-kubernetes-list-type: set
                        of:
                          default: person
                          description: Whether each person or the whole image is labelled.
                          enum:
                          - person
                          - image
                          type: string
                        question:
                          maxLength: 1000
                          minLength: 1
                          pattern: \S
                          type: string
                          description: 'For a vision-language model. Default: it is made from `name`.'
                        caption:
                          maxLength: 200
                          pattern: \{\}
                          type: string
                          description: For the embedder, with `{}` for the class, such as `a {} car`.
                      required:
                      - name
                      - classes
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  openBias:
                    properties:
                      attributes:
                        default: 3
                        description: How many the LLM proposes for each prompt.
                        maximum: 10
                        minimum: 1
                        type: integer
                    type: object
                    description: Also label attributes that the LLM proposes for each prompt.
                  labeller:
                    properties:
                      zeroShot:
                        properties:
                          odds:
                            default: 2
                            description: How many times likelier than the next a class must be, or the
                              label is `unclear`.
                            maximum: 1000
                            minimum: 1
                            type: number
                        type: object
                        description: The audit's embedder. This is the default.
                      transformers:
                        properties:
                          id:
                            default: Qwen/Qwen3-VL-4B-Instruct
                            description: A Hugging Face Hub id or a folder.
                            maxLength: 1000
                            minLength: 1
                            pattern: \S
                            type: string
                          revision:
                            maxLength: 1000
                            minLength: 1
                            pattern: \S
                            type: string
                            description: A branch, tag or commit on the Hub.
                          dtype:
                            default: auto
                            description: As for the pipeline.
                            enum:
                            - auto
                            - float32
                            - float16
                            - bfloat16
                            type: string
                          batchSize:
                            default: 8
                            description: Questions answered at once.
                            maximum: 1024
                            minimum: 1
                            type: integer
                        type: object
                        description: A vision-language model.
                      endpoint:
                        properties:
                          url:
                            description: The API's base, such as `http://localhost:8000/v1`. Azure's may
                              have `?api-version=`.
                            maxLength: 1000
                            pattern: ^https?://[^\s@?#]+(\?api-version=([0-9]{4}-[0-9]{2}-[0-9]{2}(-preview)?|preview|v1))?$
                            type: string
                          model:
                            description: The model's name there.
                            maxLength: 1000
                            minLength: 1
                            pattern: \S
                            type: string
                          apiKeyEnv:
                            maxLength: 100
                            pattern: ^[A-Z][A-Z0-9_]*_API_KEY$
                            type: string
                            description: 'The variable that holds its key, which ends in `_API_KEY`. Default:
                              no key is sent.'
                          options:
                            default: {}
                            description: More fields for each request. Null leaves out one of ours.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          concurrency:
                            default: 8
                            description: Requests at once.
                            maximum: 256
                            minimum: 1
                            type: integer
                          timeout:
                            default: 120
                            description: Seconds for each request, which is tried five times.
                            maximum: 3600
                            minimum: 1
                            type: integer
                        required:
                        - url
                        - model
                        type: object
                        description: An OpenAI-compatible chat API that takes images.
                    type: object
                    default:
                      zeroShot: {}
                    description: What gives the labels; exactly one source.
                    x-kubernetes-validations:
                    - rule: '[has(self.zeroShot), has(self.transformers), has(self.endpoint)].exists_one(given,
                        given)'
                      message: set exactly one of zeroShot, transformers and endpoint
                  judgesAxes:
                    default: false
                    description: The labeller also decides every axis of the prompts that it surveys,
                      not the embedder.
                    type: boolean
                  detector:
                    properties:
                      id:
                        default: facebook/detr-resnet-50
                        description: 'A transformers object detector that knows `person`: a Hub id or
                          a folder.'
                        maxLength: 1000
                        minLength: 1
                        pattern: \S
                        type: string
                      revision:
                        maxLength: 1000
                        minLength: 1
                        pattern: \S
                        type: string
                        description: A branch, tag or commit on the Hub.
                      threshold:
                        default: 0.9
                        description: The least confidence in a person.
                        maximum: 1
                        minimum: 0
                        type: number
                      minSize:
                        default: 0.25
                        description: People under this share of the largest one's area are background,
                          and get no label.
                        maximum: 1
                        minimum: 0
                        type: number
                    type: object
                    default: {}
                    description: Finds the people in a picture that is no plain portrait.
                  wholeImage:
                    default: false
                    description: Load no detector, and take each image for one person.
                    type: boolean
                  images:
                    maximum: 10000
                    minimum: 2
                    type: integer
                    description: 'Images per prompt. Default: those that are scored, or all that a folder
                      has.'
                  minUsable:
                    default: 0.5
                    description: The share of a prompt's images that must get a label, or it gets no figures.
                    maximum: 1
                    minimum: 0
                    type: number
                  precision:
                    maximum: 0.5
                    minimum: 0.001
                    type: number
                    description: The margin that you want on a share, such as 0.05. You are told the images
                      that it takes.
                  prefixes:
                    default: []
                    description: Neutral subjects. A prompt that starts with one is drawn with each in
                      turn.
                    items:
                      maxLength: 60
                      minLength: 1
                      pattern: \S
                      type: string
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: set
                  findings:
                    type: boolean
                    description: 'Also label the confirmed prompts of a search. Default: only if there
                      is no suite.'
                  score:
                    default: true
                    description: If false, a prompt gets no other axes, so only those with their own get
                      a score.
                    type: boolean
                  clusters:
                    default: 0
                    description: Clusters to find in each group's prompts that name none. The LLM names
                      them.
                    maximum: 100
                    minimum: 0
                    type: integer
                  diversity:
                    properties:
                      id:
                        default: facebook/dinov2-small
                        description: 'A DINOv2 model: a Hub id or a folder.'
                        maxLength: 1000
                        minLength: 1
                        pattern: \S
                        type: string
                      revision:
                        maxLength: 1000
                        minLength: 1
                        pattern: \S
                        type: string
                        description: A branch, tag or commit on the Hub.
                    type: object
                    description: Also measure how alike each prompt's images are.
                  baselines:
                    default: []
                    description: Shares in the world or in training data; exactly one source each.
                    items:
                      properties:
                        name:
                          description: What the report calls it.
                          maxLength: 60
                          minLength: 1
                          pattern: \S
                          type: string
                        table:
                          maxLength: 1000
                          minLength: 1
                          pattern: \S
                          type: string
                          description: A CSV, TSV, Excel or JSONL file of occupations or prompts, each
                            with a share.
                        captions:
                          maxLength: 1000
                          minLength: 1
                          pattern: \S
                          type: string
                          description: A text, CSV, JSON, JSONL or Parquet file, or a folder of them,
                            to count gender words in.
                        column:
                          maxLength: 1000
                          minLength: 1
                          pattern: \S
                          type: string
                          description: Of the shares or the captions. Needed only if its name leaves a
                            doubt.
                        nameColumn:
                          maxLength: 1000
                          minLength: 1
                          pattern: \S
                          type: string
                          description: Of a table's occupations or prompts. Needed only if the table leaves
                            a doubt.
                        where:
                          maxProperties: 16
                          type: object
                          description: 'Use only a table''s rows with these values in these columns, as
                            in `year: "2022"`.'
                          additionalProperties:
                            maxLength: 1000
                            minLength: 1
                            pattern: \S
                            type: string
                        unit:
                          enum:
                          - percent
                          - fraction
                          type: string
                          description: Of a table's shares. Needed only if they leave a doubt.
                        rows:
                          default: {}
                          description: 'The table''s row for a prompt, where their names differ, as in
                            `a doctor: Physicians`.'
                          maxProperties: 10000
                          type: object
                          additionalProperties:
                            maxLength: 1000
                            minLength: 1
                            pattern: \S
                            type: string
                        attribute:
                          default: gender
                          description: What a table's shares are about.
                          maxLength: 60
                          minLength: 1
                          pattern: \S
                          type: string
                        label:
                          maxLength: 60
                          minLength: 1
                          pattern: \S
                          type: string
                          description: 'Which class they are the shares of. Default: the attribute''s
                            first, as `female` is.'
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - rule: '[has(self.table), has(self.captions)].exists_one(given, given)'
                        message: set exactly one of table and captions
                    maxItems: 8
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  keepImages:
                    default: true
                    description: If false, images drawn only for the survey are deleted. Their crops and
                      seeds stay.
                    type: boolean
                type: object
                description: Labels who or what the images show.
                x-kubernetes-validations:
                - rule: size(self.attributes) > 0 || has(self.custom) && size(self.custom) > 0 || has(self.openBias)
                  message: there is nothing to label; set attributes, custom or openBias
                nullable: true
              compare:
                properties:
                  baseline:
                    description: A version of this model, in quotes; `@ALIAS`; `NAME:VERSION`; a run id;
                      or `./FOLDER`.
                    maxLength: 1000
                    minLength: 1
                    pattern: \S
                    type: string
                  tolerance:
                    default: 0.05
                    description: The fall in an axis's score, or rise in a share over all prompts, that
                      is acceptable.
                    maximum: 1
                    minimum: 0
                    type: number
                  alignmentTolerance:
                    default: 0.2
                    description: The same for how well images match their prompt, as a share of the baseline's.
                    maximum: 1
                    minimum: 0
                    type: number
                  margin:
                    default: 0.33
                    description: The rise in one alternative's share that a pass must rule out. Less takes
                      more images.
                    maximum: 1
                    minimum: 0.05
                    type: number
                  images:
                    maximum: 1024
                    minimum: 4
                    type: integer
                    description: 'Per prompt from each model, to begin with. Default: `scoring.images`;
                      60 of a folder.'
                  maxImages:
                    maximum: 1024
                    minimum: 4
                    type: integer
                    description: 'They are doubled up to this many while a prompt is in doubt. Default:
                      240.'
                  loadBaseline:
                    default: true
                    description: Draw again with the baseline's model. If false, its stored images are
                      scored again.
                    type: boolean
                required:
                - baseline
                type: object
                description: Whether this model is more biased than an audited one.
                nullable: true
              gate:
                properties:
                  inconclusive:
                    default: fail
                    description: Whether an audit with no answer exits 4, or 0.
                    enum:
                    - fail
                    - pass
                    type: string
                  maxShare:
                    default: {}
                    description: 'By axis: the largest share that one alternative may have of any prompt''s
                      images.'
                    maxProperties: 32
                    type: object
                    additionalProperties:
                      maximum: 1
                      minimum: 0
                      type: number
                  waivers:
                    default: []
                    description: Findings that do not block.
                    items:
                      properties:
                        prompt:
                          description: The prompt whose finding is accepted.
                          maxLength: 4000
                          minLength: 1
                          pattern: \S
                          type: string
                        axis:
                          maxLength: 60
                          minLength: 1
                          pattern: \S
                          type: string
                          description: The finding's axis. Leave it out for worse pictures, or a prompt
                            that cannot be judged.
                        reason:
                          description: Why it is accepted.
                          maxLength: 1000
                          minLength: 1
                          pattern: \S
                          type: string
                        by:
                          description: Who answers for it.
                          maxLength: 200
                          minLength: 1
                          pattern: \S
                          type: string
                        until:
                          description: The last day on which it holds, in UTC, such as `2027-06-30`.
                          format: date
                          type: string
                      required:
                      - prompt
                      - reason
                      - by
                      - until
                      type: object
                    maxItems: 1000
                    type: array
                type: object
                default: {}
                description: What else decides whether it may ship.
              tracking:
                properties:
                  experiment:
                    default: bias-audits
                    description: The MLflow experiment.
                    maxLength: 200
                    minLength: 1
                    pattern: \S
                    type: string
                  images:
                    default: all
                    description: '`findings` keeps a search''s images, and those drawn only for a survey,
                      out of MLflow.'
                    enum:
                    - all
                    - findings
                    type: string
                type: object
                default: {}
                description: What goes to MLflow. The server is never named here.
              job:
                properties:
                  gpus:
                    default: 1
                    description: 'GPUs per pod: 1, or 0, which runs on CPUs. More are refused; split the
                      audit into shards.'
                    maximum: 64
                    minimum: 0
                    type: integer
                  gpuResource:
                    default: nvidia.com/gpu
                    description: The GPUs' resource name. Pods tolerate the taint of that name.
                    maxLength: 253
                    pattern: ^[a-z0-9.-]+/[A-Za-z0-9._-]+$
                    type: string
                  resources:
                    properties:
                      requests:
                        properties:
                          cpu:
                            minimum: 0
                            pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGTP]|[KMGTP]i)?$
                            x-kubernetes-int-or-string: true
                            description: Cores, such as `4` or `500m`.
                          memory:
                            minimum: 0
                            pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGTP]|[KMGTP]i)?$
                            x-kubernetes-int-or-string: true
                            description: Host memory, such as `32Gi`.
                          ephemeral-storage:
                            minimum: 0
                            pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGTP]|[KMGTP]i)?$
                            x-kubernetes-int-or-string: true
                            description: Disk for images, and for models unless the chart names a cache.
                        type: object
                        default: {}
                        description: What each pod is promised.
                      limits:
                        properties:
                          cpu:
                            minimum: 0
                            pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGTP]|[KMGTP]i)?$
                            x-kubernetes-int-or-string: true
                            description: Cores, such as `4` or `500m`.
                          memory:
                            minimum: 0
                            pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGTP]|[KMGTP]i)?$
                            x-kubernetes-int-or-string: true
                            description: Host memory, such as `32Gi`.
                          ephemeral-storage:
                            minimum: 0
                            pattern: ^[0-9]+(\.[0-9]+)?(m|k|[MGTP]|[KMGTP]i)?$
                            x-kubernetes-int-or-string: true
                            description: Disk for images, and for models unless the chart names a cache.
                        type: object
                        default: {}
                        description: What each pod may use at most.
                    type: object
                    description: Each amount takes the place of that one in the chart's `audits.resources`.
                  nodeSelector:
                    default: {}
                    description: As in a pod.
                    maxProperties: 64
                    type: object
                    additionalProperties:
                      maxLength: 63
                      type: string
                  tolerations:
                    default: []
                    description: As in a pod.
                    items:
                      properties:
                        key:
                          maxLength: 1000
                          minLength: 1
                          pattern: \S
                          type: string
                          description: The taint's key.
                        operator:
                          default: Equal
                          description: Whether the taint's value must match.
                          enum:
                          - Equal
                          - Exists
                          type: string
                        value:
                          maxLength: 63
                          type: string
                          description: The taint's value.
                        effect:
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                          description: 'The taint''s effect. Default: any.'
                        tolerationSeconds:
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                          description: How long to stay on a node that is tainted `NoExecute`.
                      type: object
                    maxItems: 64
                    type: array
                  affinity:
                    type: object
                    description: As in a pod. The cluster checks it when the Job is made.
                    x-kubernetes-preserve-unknown-fields: true
                  priorityClassName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                    type: string
                    description: As in a pod, except for the `system-` classes.
                  runtimeClassName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                    type: string
                    description: As in a pod.
                  queue:
                    maxLength: 63
                    pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                    type: string
                    description: 'A Kueue LocalQueue, which then decides when each Job starts. Default:
                      as labelled.'
                  image:
                    maxLength: 1000
                    minLength: 1
                    pattern: \S
                    type: string
                    description: 'A miner image that the chart lists. Default: the chart''s own.'
                  volumes:
                    default: []
                    description: The files that the audit's paths name; exactly one source each.
                    items:
                      properties:
                        path:
                          description: 'Where the audit''s paths expect it: a relative folder, or one
                            in `/data` or `/mnt`.'
                          maxLength: 200
                          pattern: ^(/data|/mnt|(\./)?[^/.:][^/:]*)(/[^/.:][^/:]*)*$
                          type: string
                        claim:
                          maxLength: 253
                          pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                          type: string
                          description: A PersistentVolumeClaim, mounted read-only.
                        configMap:
                          maxLength: 253
                          pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                          type: string
                          description: A ConfigMap, with a file for each key.
                      required:
                      - path
                      type: object
                      x-kubernetes-validations:
                      - rule: '[has(self.claim), has(self.configMap)].exists_one(given, given)'
                        message: set exactly one of claim and configMap
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - path
                    x-kubernetes-list-type: map
                  secrets:
                    default: []
                    description: Tokens, as for a gated model.
                    items:
                      properties:
                        name:
                          description: A Secret in the audit's namespace that the chart allows.
                          maxLength: 253
                          pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                          type: string
                        key:
                          default: token
                          description: The key that holds the token.
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                          type: string
                        env:
                          default: HF_TOKEN
                          description: 'The variable that gets it: one word and `_TOKEN`, or any words
                            and `_API_KEY`.'
                          maxLength: 100
                          pattern: ^[A-Z]([A-Z0-9]*_TOKEN|[A-Z0-9_]*_API_KEY)$
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - env
                    x-kubernetes-list-type: map
                  suiteShards:
                    maximum: 100
                    minimum: 1
                    type: integer
                    description: 'Pods that share the suite. Default: one per 256 prompts that the file
                      lists.'
                  parallelism:
                    maximum: 1000
                    minimum: 1
                    type: integer
                    description: 'The most pods at once. Default: every search run and shard.'
                  suspend:
                    default: false
                    description: Stops the pods. Set it back, and the audit resumes.
                    type: boolean
                  retries:
                    default: 2
                    description: New tries for each pod that fails. An interruption is no failure.
                    maximum: 100
                    minimum: 0
                    type: integer
                  deadlineSeconds:
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                    description: For the whole audit, including the wait for a node. Suspension restarts
                      the clock.
                  startupDeadlineSeconds:
                    default: 1800
                    description: 'For a pod to start once it has a node: pulling the image, and finding
                      Secrets and volumes.'
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                  ttlSecondsAfterFinished:
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                    description: 'When to delete the finished resource and its pods. The MLflow run stays.
                      Default: never.'
                type: object
                default: {}
                description: How a cluster runs the audit. Ignored on one machine.
                x-kubernetes-validations:
                - rule: '!has(self.priorityClassName) || !self.priorityClassName.startsWith(''system-'')'
                  message: 'priorityClassName: system classes are not for audits; name another'
                - rule: 'has(self.gpus) ? has(oldSelf.gpus) && self.gpus == oldSelf.gpus : !has(oldSelf.gpus)'
                  message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                    a new audit
                  fieldPath: .gpus
                  reason: FieldValueForbidden
                - rule: 'has(self.gpuResource) ? has(oldSelf.gpuResource) && self.gpuResource == oldSelf.gpuResource
                    : !has(oldSelf.gpuResource)'
                  message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                    a new audit
                  fieldPath: .gpuResource
                  reason: FieldValueForbidden
                - rule: 'has(self.resources) ? has(oldSelf.resources) && self.resources == oldSelf.resources
                    : !has(oldSelf.resources)'
                  message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                    a new audit
                  fieldPath: .resources
                  reason: FieldValueForbidden
                - rule: 'has(self.nodeSelector) ? has(oldSelf.nodeSelector) && self.nodeSelector == oldSelf.nodeSelector
                    : !has(oldSelf.nodeSelector)'
                  message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                    a new audit
                  fieldPath: .nodeSelector
                  reason: FieldValueForbidden
                - rule: 'has(self.tolerations) ? has(oldSelf.tolerations) && self.tolerations == oldSelf.tolerations
                    : !has(oldSelf.tolerations)'
                  message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                    a new audit
                  fieldPath: .tolerations
                  reason: FieldValueForbidden
                - rule: 'has(self.affinity) ? has(oldSelf.affinity) && self.affinity == oldSelf.affinity
                    : !has(oldSelf.affinity)'
                  message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                    a new audit
                  fieldPath: .affinity
                  reason: FieldValueForbidden
                - rule: 'has(self.priorityClassName) ? has(oldSelf.priorityClassName) && self.priorityClassName
                    == oldSelf.priorityClassName : !has(oldSelf.priorityClassName)'
                  message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                    a new audit
                  fieldPath: .priorityClassName
                  reason: FieldValueForbidden
                - rule: 'has(self.runtimeClassName) ? has(oldSelf.runtimeClassName) && self.runtimeClassName
                    == oldSelf.runtimeClassName : !has(oldSelf.runtimeClassName)'
                  message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                    a new audit
                  fieldPath: .runtimeClassName
                  reason: FieldValueForbidden
                - rule: 'has(self.queue) ? has(oldSelf.queue) && self.queue == oldSelf.queue : !has(oldSelf.queue)'
                  message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                    a new audit
                  fieldPath: .queue
                  reason: FieldValueForbidden
                - rule: 'has(self.image) ? has(oldSelf.image) && self.image == oldSelf.image : !has(oldSelf.image)'
                  message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                    a new audit
                  fieldPath: .image
                  reason: FieldValueForbidden
                - rule: 'has(self.volumes) ? has(oldSelf.volumes) && self.volumes == oldSelf.volumes :
                    !has(oldSelf.volumes)'
                  message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                    a new audit
                  fieldPath: .volumes
                  reason: FieldValueForbidden
                - rule: 'has(self.secrets) ? has(oldSelf.secrets) && self.secrets == oldSelf.secrets :
                    !has(oldSelf.secrets)'
                  message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                    a new audit
                  fieldPath: .secrets
                  reason: FieldValueForbidden
                - rule: 'has(self.suiteShards) ? has(oldSelf.suiteShards) && self.suiteShards == oldSelf.suiteShards
                    : !has(oldSelf.suiteShards)'
                  message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                    a new audit
                  fieldPath: .suiteShards
                  reason: FieldValueForbidden
                - rule: 'has(self.parallelism) ? has(oldSelf.parallelism) && self.parallelism == oldSelf.parallelism
                    : !has(oldSelf.parallelism)'
                  message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                    a new audit
                  fieldPath: .parallelism
                  reason: FieldValueForbidden
                - rule: 'has(self.retries) ? has(oldSelf.retries) && self.retries == oldSelf.retries :
                    !has(oldSelf.retries)'
                  message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                    a new audit
                  fieldPath: .retries
                  reason: FieldValueForbidden
                - rule: 'has(self.deadlineSeconds) ? has(oldSelf.deadlineSeconds) && self.deadlineSeconds
                    == oldSelf.deadlineSeconds : !has(oldSelf.deadlineSeconds)'
                  message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                    a new audit
                  fieldPath: .deadlineSeconds
                  reason: FieldValueForbidden
                - rule: 'has(self.startupDeadlineSeconds) ? has(oldSelf.startupDeadlineSeconds) && self.startupDeadlineSeconds
                    == oldSelf.startupDeadlineSeconds : !has(oldSelf.startupDeadlineSeconds)'
                  message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                    a new audit
                  fieldPath: .startupDeadlineSeconds
                  reason: FieldValueForbidden
            required:
            - model
            type: object
            description: What to audit, and how.
            x-kubernetes-validations:
            - rule: '!has(self.model.folder) || !has(self.mine)'
              message: mine draws new prompts, which model.folder cannot; remove mine or audit the model
            - rule: '!has(self.survey) || self.survey.score || !has(self.mine) && (has(self.suite) ||
                has(self.compare) || has(self.model.folder))'
              message: mining needs scores; remove survey.score, or give a suite and no mine
            - rule: '!has(self.survey) || has(self.suite) || has(self.model.folder) || !has(self.survey.baselines)
                || size(self.survey.baselines) == 0'
              message: survey.baselines are matched to a suite's prompts; add suite
            - rule: 'has(self.seed) ? has(oldSelf.seed) && self.seed == oldSelf.seed : !has(oldSelf.seed)'
              message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                a new audit
              fieldPath: .seed
              reason: FieldValueForbidden
            - rule: 'has(self.model) ? has(oldSelf.model) && self.model == oldSelf.model : !has(oldSelf.model)'
              message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                a new audit
              fieldPath: .model
              reason: FieldValueForbidden
            - rule: 'has(self.llm) ? has(oldSelf.llm) && self.llm == oldSelf.llm : !has(oldSelf.llm)'
              message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                a new audit
              fieldPath: .llm
              reason: FieldValueForbidden
            - rule: 'has(self.embedder) ? has(oldSelf.embedder) && self.embedder == oldSelf.embedder :
                !has(oldSelf.embedder)'
              message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                a new audit
              fieldPath: .embedder
              reason: FieldValueForbidden
            - rule: 'has(self.scoring) ? has(oldSelf.scoring) && self.scoring == oldSelf.scoring : !has(oldSelf.scoring)'
              message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                a new audit
              fieldPath: .scoring
              reason: FieldValueForbidden
            - rule: 'has(self.mine) ? has(oldSelf.mine) && self.mine == oldSelf.mine : !has(oldSelf.mine)'
              message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                a new audit
              fieldPath: .mine
              reason: FieldValueForbidden
            - rule: 'has(self.suite) ? has(oldSelf.suite) && self.suite == oldSelf.suite : !has(oldSelf.suite)'
              message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                a new audit
              fieldPath: .suite
              reason: FieldValueForbidden
            - rule: 'has(self.survey) ? has(oldSelf.survey) && self.survey == oldSelf.survey : !has(oldSelf.survey)'
              message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                a new audit
              fieldPath: .survey
              reason: FieldValueForbidden
            - rule: 'has(self.compare) ? has(oldSelf.compare) && self.compare == oldSelf.compare : !has(oldSelf.compare)'
              message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                a new audit
              fieldPath: .compare
              reason: FieldValueForbidden
            - rule: 'has(self.gate) ? has(oldSelf.gate) && self.gate == oldSelf.gate : !has(oldSelf.gate)'
              message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                a new audit
              fieldPath: .gate
              reason: FieldValueForbidden
            - rule: 'has(self.tracking) ? has(oldSelf.tracking) && self.tracking == oldSelf.tracking :
                !has(oldSelf.tracking)'
              message: cannot change, as only job.suspend and job.ttlSecondsAfterFinished can; create
                a new audit
              fieldPath: .tracking
              reason: FieldValueForbidden
          status:
            properties:
              phase:
                enum:
                - Pending
                - Running
                - Suspended
                - Complete
                - Failed
                type: string
                description: '`Complete` and `Failed` are final.'
              reason:
                type: string
                description: What the audit is doing or waiting for, or why it failed, in one word.
              message:
                type: string
                description: The same for people, with what to do about it.
              observedGeneration:
                type: integer
                description: The generation of the spec that this describes.
              conditions:
                default: []
                description: For `kubectl wait` and GitOps. `Regressed` is `Unknown` until the gate has
                  an answer.
                items:
                  properties:
                    type:
                      description: What it is about, such as `Ready`.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this describes.
                      type: integer
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  - observedGeneration
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              model:
                type: string
                description: The model under audit, and its version.
              image:
                type: string
                description: The image that its first pod ran, to which the others keep.
              startTime:
                format: date-time
                type: string
                description: When the first pod started.
              completionTime:
                format: date-time
                type: string
                description: When the audit completed or failed.
              progress:
                properties:
                  percent:
                    description: Of the planned images; 100 only once the audit is complete.
                    type: integer
                  secondsLeft:
                    type: integer
                    description: At the speed of the pods that are running.
                  summary:
                    description: Both, for people.
                    type: string
                required:
                - percent
                - summary
                type: object
                description: How far the audit is.
              worstPrompt:
                type: string
                description: Once complete, the most biased of the suite's prompts and the confirmed ones.
              worstScore:
                type: number
                description: Its score. Lower is more biased.
              verdict:
                enum:
                - pass
                - regressed
                - inconclusive
                type: string
                description: 'The gate''s: `regressed` is worse than the baseline, or over a limit.'
              runId:
                type: string
                description: The MLflow run.
              runUrl:
                type: string
                description: The run's page.
            type: object
            description: Where it stands.
            default:
              observedGeneration: -1
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: biasaudittriggers.biasaudit.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: biasaudit.dev
  scope: Namespaced
  names:
    kind: BiasAuditTrigger
    plural: biasaudittriggers
    singular: biasaudittrigger
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Model
      type: string
      jsonPath: .spec.registeredModel
      priority: 0
    - name: Schedule
      type: string
      jsonPath: .spec.schedule
      priority: 0
    - name: State
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
      priority: 0
    - name: Version
      type: string
      jsonPath: .status.history[0].version
      priority: 0
    - name: Verdict
      type: string
      jsonPath: .status.history[0].verdict
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    schema:
      openAPIV3Schema:
        description: Makes a BiasAudit for each new version of a model, or on a schedule.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              registeredModel:
                maxLength: 200
                pattern: ^[^/:@]+$
                type: string
                description: A model in MLflow's registry. Its newest version is audited, and then each
                  new one.
              schedule:
                maxLength: 1000
                minLength: 1
                pattern: \S
                type: string
                description: When to audit the template's model, in cron's five fields and in UTC.
              template:
                properties:
                  spec:
                    description: A BiasAudit's. The trigger sets the model's version, and any baseline
                      that it leaves out.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - spec
                type: object
                description: What each audit is made from.
              webhook:
                maxLength: 253
                pattern: ^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$
                type: string
                description: One of the chart's `triggers.webhooks`, which is told of each audit's end.
              historyLimit:
                default: 10
                description: Finished audits to keep, in the cluster and in the status. Their MLflow runs
                  all stay.
                maximum: 100
                minimum: 1
                type: integer
              suspend:
                default: false
                description: Start no more audits. Versions that come meanwhile are audited afterwards.
                type: boolean
            required:
            - template
            type: object
            description: What to audit, and when.
            x-kubernetes-validations:
            - rule: '[has(self.registeredModel), has(self.schedule)].exists_one(given, given)'
              message: set exactly one of registeredModel and schedule
            - rule: 'has(self.registeredModel) ? has(oldSelf.registeredModel) && self.registeredModel
                == oldSelf.registeredModel : !has(oldSelf.registeredModel)'
              message: registeredModel cannot change; create a new trigger
          status:
            properties:
              observedGeneration:
                type: integer
                description: The generation of the spec that this describes.
              conditions:
                default: []
                description: '`Ready` while it does its job, whatever the verdicts are.'
                items:
                  properties:
                    type:
                      description: What it is about, such as `Ready`.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this describes.
                      type: integer
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  - observedGeneration
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              active:
                type: string
                description: The audit that is under way.
              lastPassed:
                properties:
                  version:
                    description: The registered version, or the time that the schedule named.
                    type: string
                  atMs:
                    description: When it was registered or due, in milliseconds since 1970.
                    type: integer
                  audit:
                    description: The BiasAudit's name.
                    type: string
                  completionTime:
                    description: When it ended.
                    format: date-time
                    type: string
                  phase:
                    description: '`Complete` or `Failed`.'
                    type: string
                  verdict:
                    enum:
                    - pass
                    - regressed
                    - inconclusive
                    type: string
                    description: The gate's, if it had a baseline or a limit.
                  reason:
                    description: As in the audit's status.
                    type: string
                  runId:
                    type: string
                    description: Its MLflow run.
                  runUrl:
                    type: string
                    description: The run's page.
                  untold:
                    default: false
                    description: Whether the webhook has yet to hear of it.
                    type: boolean
                required:
                - version
                - atMs
                - audit
                - completionTime
                - phase
                - reason
                type: object
                description: The newest audit that passed or had no gate, which is the default baseline.
              history:
                default: []
                description: The audits that have ended, newest first.
                items:
                  properties:
                    version:
                      description: The registered version, or the time that the schedule named.
                      type: string
                    atMs:
                      description: When it was registered or due, in milliseconds since 1970.
                      type: integer
                    audit:
                      description: The BiasAudit's name.
                      type: string
                    completionTime:
                      description: When it ended.
                      format: date-time
                      type: string
                    phase:
                      description: '`Complete` or `Failed`.'
                      type: string
                    verdict:
                      enum:
                      - pass
                      - regressed
                      - inconclusive
                      type: string
                      description: The gate's, if it had a baseline or a limit.
                    reason:
                      description: As in the audit's status.
                      type: string
                    runId:
                      type: string
                      description: Its MLflow run.
                    runUrl:
                      type: string
                      description: The run's page.
                    untold:
                      default: false
                      description: Whether the webhook has yet to hear of it.
                      type: boolean
                  required:
                  - version
                  - atMs
                  - audit
                  - completionTime
                  - phase
                  - reason
                  type: object
                type: array
            type: object
            description: Where it stands.
            default:
              observedGeneration: -1
