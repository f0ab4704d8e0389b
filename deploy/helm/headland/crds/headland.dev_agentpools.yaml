---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: agentpools.headland.dev
spec:
  group: headland.dev
  names:
    kind: AgentPool
    listKind: AgentPoolList
    plural: agentpools
    singular: agentpool
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.poolName
      name: Pool
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.pods
      name: Pods
      type: integer
    - jsonPath: .status.busy
      name: Busy
      type: integer
    - jsonPath: .status.queued
      name: Queued
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=='Ready')].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: AgentPool is a pool on a Headland server, and the pods that run
          its agents.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: AgentPoolSpec describes a pool and its agents.
            properties:
              autoscaling:
                description: Autoscaling starts a fresh pod for each job, and keeps
                  none otherwise.
                properties:
                  maxReplicas:
                    description: MaxReplicas is the most pods that run at a time.
                    format: int32
                    maximum: 1000
                    minimum: 1
                    type: integer
                required:
                - maxReplicas
                type: object
              name:
                description: 'Name is the pool''s name on the server: NAMESPACE-NAME
                  by default.'
                maxLength: 255
                pattern: ^[A-Za-z0-9][A-Za-z0-9_.-]*$
                type: string
              organization:
                description: Organization is where the pool is made.
                maxLength: 255
                pattern: ^[A-Za-z0-9_-]+$
                type: string
                x-kubernetes-validations:
                - message: organization cannot be changed
                  rule: self == oldSelf
              replicas:
                description: Replicas is a fixed number of agents, each of which does
                  job after job.
                format: int32
                maximum: 1000
                minimum: 0
                type: integer
              template:
                description: Template is a pod template with at most one container,
                  the agent's. What it leaves out has safe defaults.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - organization
            type: object
            x-kubernetes-validations:
            - message: set either replicas or autoscaling
              rule: has(self.replicas) != has(self.autoscaling)
            - message: name cannot be changed
              rule: has(self.name) == has(oldSelf.name) && (!has(self.name) || self.name
                == oldSelf.name)
          status:
            default: {}
            description: AgentPoolStatus is what the operator last saw.
            properties:
              busy:
                description: Busy counts the pods that have a job.
                type: integer
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                default: -1
                format: int64
                type: integer
              pods:
                description: Pods counts those that have not ended.
                type: integer
              poolID:
                type: string
              poolName:
                type: string
              queued:
                description: Queued counts the jobs that wait for an agent.
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name may have at most 52 characters, since those of its pods
            begin with it
          rule: size(self.metadata.name) <= 52
    served: true
    storage: true
    subresources:
      status: {}
