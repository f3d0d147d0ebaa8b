# Build both images from the project's Dockerfile. None is published.
images:
  operator: biasaudit-operator:0.3.0
  miner: biasaudit-miner:0.3.0
  pullPolicy: IfNotPresent
  # Names of Secrets. They must exist in every namespace that runs audits, and in the release's.
  pullSecrets: []

watch:
  # Where audits run. Empty: the release's namespace. No two releases may watch the same one.
  # While one is missing, the operator serves the others and reports itself not ready.
  namespaces: []
  allNamespaces: false

# For every pod, audits' included. These pass the `restricted` Pod Security level. Where the
# platform assigns ids, as OpenShift does, set the three ids to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault

# What audits' pods get, and what an audit may ask for. Anything named here must exist in the
# audit's namespace. A change applies to Jobs that are made after it.
audits:
  # What spec.job.secrets may name. A name alone allows that Secret's key `token`, as HF_TOKEN.
  # An API key may be sent only to its `hosts`: each is HOST, for HTTPS, or http://HOST:PORT.
  #   - hugging-face
  #   - {name: openai, key: token, env: OPENAI_API_KEY, hosts: [api.openai.com]}
  allowedSecrets: []
  # Images that spec.job.image may name, each in full.
  allowedImages: []
  # Lets an audit set model.python, trustRemoteCode or allowPickle. Its code then has the pod's
  # Secrets, and can send them anywhere.
  allowRemoteCode: false
  # The namespace whose audits may put verdicts on a registered model and move its aliases, by the
  # model's name or a pattern, as in {sdxl: vision, "ads-*": ads}. Needed with several namespaces.
  modelOwners: {}
  # Each amount holds unless spec.job.resources has that one. GPUs come from spec.job.gpus.
  # A Job in a Kueue queue gets no ephemeral-storage from here, since few queues cover it.
  resources:
    requests:
      cpu: 2
      memory: 12Gi
      ephemeral-storage: 40Gi
  # Defaults, as in spec.job. An audit's own selector and tolerations are added to these, and its
  # other fields replace them.
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  runtimeClassName: ""
  queue: ""
  # The most that an audit gets, whether it asks for more or names no bound. 0: no cap.
  maxDeadlineSeconds: 0
  maxParallelism: 0
  # An OpenAI-compatible chat API for audits that leave spec.llm at its default. Its API key, if it
  # needs one, is `key` in `secret`, and goes nowhere else.
  llm:
    url: ""
    model: ""
    secret: ""
    key: token
  # A claim that keeps Hugging Face downloads between pods. For several nodes it is ReadWriteMany.
  modelCacheClaim: ""
  # Never call the Hub: models come from the cache or from an audit's volumes.
  offline: false
  # More variables, such as HF_ENDPOINT, as in a container. No audit can send one as an API key.
  env: []
  # An audit's labels go to its Jobs. Those that match one of these go to its pods too.
  copiedLabels: ["*team", "*owner", "*project", "*department", "*product", "*cost*", "*billing*",
    "*environment", env, app.kubernetes.io/part-of]
  # For every audit's pods. The sidecars of Istio, Linkerd, Consul and Kuma are off already.
  podLabels: {}
  podAnnotations: {}
  # Empty: the namespace's default. Its token is never mounted.
  serviceAccountName: ""

triggers:
  # What a trigger's spec.webhook may name. Each has a `url`, or a `secret` of the release's
  # namespace whose key `url` holds it. With `namespaces`, only their triggers may use it.
  #   releases: {secret: slack-webhook, namespaces: [vision]}
  webhooks: {}

# For the operator and audits' pods. The cluster's own names are added to noProxy.
proxy:
  httpProxy: ""
  httpsProxy: ""
  noProxy: ""

# A ConfigMap whose ca.crt holds every authority to trust, the public ones included. It must exist in
# every namespace that runs audits, and in the release's.
caBundleConfigMap: ""

mlflow:
  # The address in audits' links. Empty: the external server's, or for the bundled one
  # http://localhost:5000, where `kubectl port-forward` puts it.
  publicUrl: ""
  # Your own server, in place of the bundled one.
  external:
    url: ""
    # A Secret whose keys become variables: MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and
    # MLFLOW_TRACKING_PASSWORD. Pods use their own namespace's, and the operator the release's.
    credentialsSecret: ""
    # A ConfigMap whose ca.crt is the server's certificate authority.
    caConfigMap: ""
    # On a server with workspaces, the one to use.
    workspace: ""
  # Used unless external.url is set. It has no login, so it gets no address outside the cluster.
  bundled:
    # Any image in which `python -m mlflow` works. Empty: images.miner.
    image: ""
    # A Secret whose key `uri` is postgresql://USER:PASSWORD@HOST/DATABASE. Empty: SQLite.
    databaseSecret: ""
    # An S3-compatible bucket for the artifacts, which the server passes on. Empty: its own disk.
    bucket:
      # Such as s3://my-bucket/biasaudit.
      uri: ""
      # For any provider but AWS.
      endpointUrl: ""
      # A Secret whose keys become variables: AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
      credentialsSecret: ""
    # Its own disk. With a database and a bucket it needs none.
    persistence:
      # Without it, every run is lost when the pod is.
      enabled: true
      # Empty: the chart makes a claim, which outlives the release.
      existingClaim: ""
      size: 50Gi
      storageClassName: ""
    resources:
      requests:
        cpu: 100m
        memory: 768Mi
      limits:
        memory: 2Gi
    nodeSelector: {}
    tolerations: []
    affinity: {}

operator:
  resources:
    requests:
      cpu: 50m
      memory: 192Mi
    limits:
      memory: 512Mi
  verbose: false
  nodeSelector: {}
  tolerations: []
  affinity: {}

crds:
  # Off for a second release in the same cluster.
  install: true

rbac:
  # ClusterRoles that add audits to the built-in view, edit and admin roles.
  userRoles: true

networkPolicy:
  # Only audits and the operator may call the bundled MLflow. Nothing may call an audit's pod,
  # except under watch.allNamespaces, where the chart cannot know the namespaces.
  enabled: true
  # Further peers, as in a NetworkPolicy's `from`: for MLflow, such as your training jobs, and for
  # the operator's metrics. With a ServiceMonitor and no metricsFrom, any pod may read those.
  mlflowFrom: []
  metricsFrom: []

serviceMonitor:
  # Needs the Prometheus Operator.
  enabled: false
  labels: {}
