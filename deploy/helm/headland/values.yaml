# See docs/kubernetes.md. No image is published: build the Dockerfile's targets,
# and push them as REGISTRY/headland-server, -agent and -operator.
image:
  registry: ""
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# A Secret whose ca.crt agents and the operator trust besides the system's roots.
# Default: the authority of this release's server, if it has one.
caSecret: ""

# For every pod. Set the three numbers to null where the cluster assigns them.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532

server:
  enabled: true
  # More than one needs databaseSecret and blobURL.
  replicas: 1
  # How users, agents and the operator reach it. Default: https://INGRESS-HOST,
  # else the Service's name in the cluster.
  url: ""
  # A Secret of yours with master.key, admin-token, agent-token, ca.crt and ca.key.
  # Without it they are generated, once. Tools that only render templates need it.
  keysSecret: ""
  # A Secret whose key `url` is a postgres:// URL. Default: SQLite on the volume.
  databaseSecret: ""
  # s3://BUCKET/PREFIX?endpoint=URL&region=NAME, with credentials from envFrom or
  # the service account's role. Default: files on the volume.
  blobURL: ""
  # There is no volume when both of the above are set.
  volume:
    size: 20Gi
    storageClass: ""
    existingClaim: ""
  tls:
    # generated: from the authority among the keys.
    # secret: the kubernetes.io/tls Secret named below.
    # none: plain HTTP, behind a proxy that ends TLS.
    mode: generated
    secret: ""
  service:
    type: ClusterIP
    annotations: {}
  ingress:
    enabled: false
    host: ""
    className: ""
    # Default: the controller's own certificate.
    tlsSecret: ""
    annotations: {}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  # Each part takes these. Every flag has a variable, which goes in env.
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  podLabels: {}
  serviceAccountAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

agents:
  enabled: true
  replicas: 2
  # Jobs at once in each pod.
  slots: 1
  # ORG/NAME. This release's server makes the pool, and the organization if need be.
  pool: main/kubernetes
  # A Secret whose key `token` is the token of a pool that you made, in its place.
  tokenSecret: ""
  # Default: this release's server.
  address: ""
  # A whole reference, for an image with your own tools. AgentPools default to it too.
  image: ""
  # How long a stopped pod may work on. It outlasts the server's apply timeout,
  # and an idle agent stops at once.
  gracePeriodSeconds: 86700
  # Whether drains and autoscalers may evict agents. Many of them cut the grace period short.
  evictable: false
  # Whether runs may call the cluster as the agents' service account, which has no role.
  clusterAccess: false
  # Variables and paths of the pod that runs get: --pass-env and --allow-path.
  passEnv: []
  allowPaths: []
  resources:
    requests: {cpu: 250m, memory: 1Gi}
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  podLabels: {}
  serviceAccountAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

operator:
  enabled: false
  # One leads, and the others stand by.
  replicas: 1
  # Default: this release's server.
  address: ""
  # They must exist. Default: the release's.
  watchNamespaces: []
  # A namespace that is deleted takes the operator's Role along, and then waits for ever for its objects'
  # finalizers. This prevents that, by letting the operator read and patch those objects in ALL namespaces.
  outliveNamespaces: false
  adoptExisting: false
  # Tells apart the workspaces of clusters that share an organization.
  clusterName: ""
  # Secrets of the release's namespace, mounted if they exist: at /etc/terraform and /tmp/secrets.
  credentialsSecret: terraformrc
  variablesSecret: workspacesecrets
  resources:
    requests: {cpu: 50m, memory: 128Mi}
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  podLabels: {}
  serviceAccountAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
