---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: workspaces.app.terraform.io
spec:
  group: app.terraform.io
  names:
    kind: Workspace
    listKind: WorkspaceList
    plural: workspaces
    singular: workspace
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.runStatus
      name: Status
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.runID
      name: Run
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Workspace is infrastructure, made by a module or a repository
          in a Headland workspace.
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
            description: WorkspaceSpec is what is wanted.
            properties:
              agentPoolID:
                description: The agent pool to run in, by its identifier.
                type: string
              agentPoolName:
                description: The agent pool to run in, by its name.
                type: string
              deletionPolicy:
                description: 'What deleting this object does: destroy, the default,
                  or retain.'
                enum:
                - destroy
                - retain
                type: string
              engine:
                description: The default is the organization's.
                enum:
                - tofu
                - terraform
                type: string
              manualApproval:
                description: |-
                  Whether each plan waits for the annotation headland.dev/approve. Without this field, a new workspace
                  applies by itself, and an existing one keeps its setting.
                type: boolean
              module:
                description: The module to apply.
                nullable: true
                properties:
                  source:
                    minLength: 1
                    type: string
                  version:
                    type: string
                required:
                - source
                type: object
              notifications:
                items:
                  description: Notification says whom to tell of runs.
                  properties:
                    enabled:
                      type: boolean
                    name:
                      type: string
                    recipients:
                      description: Email addresses.
                      items:
                        type: string
                      type: array
                    token:
                      description: The key with which a generic notification is signed.
                      type: string
                    triggers:
                      description: Such as run:errored.
                      items:
                        type: string
                      type: array
                    type:
                      enum:
                      - email
                      - generic
                      - slack
                      - microsoft-teams
                      type: string
                    url:
                      type: string
                    users:
                      description: Users' identifiers.
                      items:
                        type: string
                      type: array
                  required:
                  - enabled
                  - name
                  - type
                  type: object
                type: array
              omitNamespacePrefix:
                description: Name the workspace NAME, and not NAMESPACE-NAME.
                type: boolean
              organization:
                maxLength: 255
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: organization cannot be changed, since that would name another
                    workspace
                  rule: self == oldSelf
              outputs:
                description: The module's outputs to publish.
                items:
                  description: Output publishes an output of the module.
                  properties:
                    key:
                      maxLength: 253
                      pattern: ^[A-Za-z_][A-Za-z0-9_-]*$
                      type: string
                    moduleOutputName:
                      description: The module's name for it, which attributes and
                        indexes may follow.
                      pattern: ^[A-Za-z_][A-Za-z0-9_-]*(\.([A-Za-z0-9_-]+|\*)|\[([0-9]+|\*|"[^"\\$%\r\n]*")\])*$
                      type: string
                    sensitive:
                      description: Publish it in the Secret only. One that the module
                        marks as sensitive is anyway.
                      type: boolean
                  required:
                  - key
                  - moduleOutputName
                  type: object
                maxItems: 1000
                type: array
              project:
                description: The name of the workspace's project.
                type: string
              runTriggers:
                items:
                  description: RunTrigger names a workspace whose applies start a
                    run in this one.
                  properties:
                    sourceableName:
                      type: string
                  required:
                  - sourceableName
                  type: object
                type: array
              secretsMountPath:
                description: The directory in the operator's pod with a file for each
                  sensitive variable that has no other value.
                type: string
              sshKeyID:
                description: The organization's SSH key for private modules, by its
                  identifier or its name.
                type: string
              suspend:
                description: Stop the operator from doing anything for this object.
                type: boolean
              terraformVersion:
                description: A version, a constraint or, by default, latest.
                type: string
              variables:
                items:
                  description: Variable is an input of the module, or a variable of
                    the run's environment.
                  properties:
                    environmentVariable:
                      type: boolean
                    hcl:
                      description: Read the value as HCL, and not as a string.
                      type: boolean
                    key:
                      maxLength: 128
                      pattern: ^[A-Za-z_][A-Za-z0-9_.-]*$
                      type: string
                    sensitive:
                      type: boolean
                    value:
                      type: string
                    valueFrom:
                      description: A key of a ConfigMap or a Secret in this namespace.
                        What comes from a Secret is sensitive.
                      properties:
                        configMapKeyRef:
                          description: Selects a key of a ConfigMap.
                          properties:
                            key:
                              description: |-
                                The key to select from the ConfigMap's Data field.
                                Keys in the BinaryData field are not currently propagated to container env vars.
                              type: string
                            name:
                              default: ""
                              description: |-
                                Name of the referent.
                                This field is effectively required, but due to backwards compatibility is
                                allowed to be empty. Instances of this type with an empty value here are
                                almost certainly wrong.
                                More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                              type: string
                            optional:
                              description: Specify whether the ConfigMap or its key
                                must be defined
                              type: boolean
                          required:
                          - key
                          type: object
                          x-kubernetes-map-type: atomic
                        fieldRef:
                          description: |-
                            Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`,
                            spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs.
                          properties:
                            apiVersion:
                              description: Version of the schema the FieldPath is
                                written in terms of, defaults to "v1".
                              type: string
                            fieldPath:
                              description: Path of the field to select in the specified
                                API version.
                              type: string
                          required:
                          - fieldPath
                          type: object
                          x-kubernetes-map-type: atomic
                        fileKeyRef:
                          description: |-
                            FileKeyRef selects a key of the env file.
                            Requires the EnvFiles feature gate to be enabled.
                          properties:
                            key:
                              description: |-
                                The key within the env file. An invalid key will prevent the pod from starting.
                                The keys defined within a source may consist of any printable ASCII characters except '='.
                                During Alpha stage of the EnvFiles feature gate, the key size is limited to 128 characters.
                              type: string
                            optional:
                              default: false
                              description: |-
                                Specify whether the file or its key must be defined. If the file or key
                                does not exist, then the env var is not published.
                                If optional is set to true and the specified key does not exist,
                                the environment variable will not be set in the Pod's containers.

                                If optional is set to false and the specified key does not exist,
                                an error will be returned during Pod creation.
                              type: boolean
                            path:
                              description: |-
                                The path within the volume from which to select the file.
                                Must be relative and may not contain the '..' path or start with '..'.
                              type: string
                            volumeName:
                              description: The name of the volume mount containing
                                the env file.
                              type: string
                          required:
                          - key
                          - path
                          - volumeName
                          type: object
                          x-kubernetes-map-type: atomic
                        resourceFieldRef:
                          description: |-
                            Selects a resource of the container: only resources limits and requests
                            (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported.
                          properties:
                            containerName:
                              description: 'Container name: required for volumes,
                                optional for env vars'
                              type: string
                            divisor:
                              anyOf:
                              - type: integer
                              - type: string
                              description: Specifies the output format of the exposed
                                resources, defaults to "1"
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            resource:
                              description: 'Required: resource to select'
                              type: string
                          required:
                          - resource
                          type: object
                          x-kubernetes-map-type: atomic
                        secretKeyRef:
                          description: Selects a key of a secret in the pod's namespace
                          properties:
                            key:
                              description: The key of the secret to select from.  Must
                                be a valid secret key.
                              type: string
                            name:
                              default: ""
                              description: |-
                                Name of the referent.
                                This field is effectively required, but due to backwards compatibility is
                                allowed to be empty. Instances of this type with an empty value here are
                                almost certainly wrong.
                                More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                              type: string
                            optional:
                              description: Specify whether the Secret or its key must
                                be defined
                              type: boolean
                          required:
                          - key
                          type: object
                          x-kubernetes-map-type: atomic
                      type: object
                  required:
                  - key
                  type: object
                  x-kubernetes-validations:
                  - message: valueFrom takes configMapKeyRef or secretKeyRef
                    rule: '!has(self.valueFrom) || has(self.valueFrom.secretKeyRef)
                      || has(self.valueFrom.configMapKeyRef)'
                maxItems: 1000
                type: array
              vcs:
                description: The repository to follow. It wins over module.
                nullable: true
                properties:
                  branch:
                    type: string
                  ingress_submodules:
                    type: boolean
                  repo_identifier:
                    description: Such as acme/infra.
                    type: string
                  token_id:
                    description: The identifier of the Git connection's token.
                    type: string
                required:
                - repo_identifier
                - token_id
                type: object
            required:
            - organization
            type: object
            x-kubernetes-validations:
            - message: set module or vcs
              rule: has(self.module) || has(self.vcs)
            - message: omitNamespacePrefix cannot be changed, since that would name
                another workspace
              rule: (has(self.omitNamespacePrefix) && self.omitNamespacePrefix) ==
                (has(oldSelf.omitNamespacePrefix) && oldSelf.omitNamespacePrefix)
          status:
            default:
              observedGeneration: -1
            description: The default keeps kstatus from taking an object that nobody
              has looked at for ready.
            properties:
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
              configVersionID:
                type: string
              observedGeneration:
                format: int64
                type: integer
              outputs:
                description: The outputs that are not sensitive, by key.
                items:
                  description: 'OutputStatus is an output: a string as it is, and
                    any other value as JSON.'
                  properties:
                    key:
                      type: string
                    value:
                      type: string
                  type: object
                type: array
              progress:
                description: The operator's own notes, which may change between releases.
                properties:
                  configuredGeneration:
                    description: The generation whose settings the workspace has.
                    format: int64
                    type: integer
                  destroying:
                    type: boolean
                  failures:
                    description: How many runs have failed in a row, and when the
                      next is due.
                    format: int32
                    type: integer
                  inputs:
                    description: A keyed hash of all that the last run was given.
                      It is empty while a run is owed.
                    type: string
                  rerun:
                    description: The annotation headland.dev/rerun, as it was when
                      that run began.
                    type: string
                  retryAt:
                    format: date-time
                    type: string
                  runID:
                    type: string
                  runs:
                    description: How many runs the operator has started, the last
                      of them, and whether that destroys.
                    format: int64
                    type: integer
                  sensitiveOutputs:
                    description: The outputs that a plan has shown to be sensitive.
                    items:
                      type: string
                    type: array
                  stateVersionID:
                    description: The state version that the outputs are from.
                    type: string
                type: object
              runID:
                description: The newest run, whoever started it.
                type: string
              runStatus:
                type: string
              workspaceID:
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
