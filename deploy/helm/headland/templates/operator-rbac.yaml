{{- if .Values.operator.enabled }}
{{- $name := printf "%s-operator" .Release.Name }}
{{- /* Releases of one name in two namespaces may watch a third. */}}
{{- $role := printf "%s:%s" $name .Release.Namespace }}
{{- $watched := .Values.operator.watchNamespaces | default (list .Release.Namespace) }}
{{- $part := dict "root" . "part" "operator" }}
{{- range $watched }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $role | quote }}
  namespace: {{ . | quote }}
  labels: {{- include "headland.labels" $part | nindent 4 }}
rules:
  - apiGroups: [app.terraform.io]
    resources: [workspaces]
    verbs: [get, list, watch, patch]
  - apiGroups: [app.terraform.io]
    resources: [workspaces/status]
    verbs: [patch]
  # Some clusters ask for this of whoever names an object as an owner.
  - apiGroups: [app.terraform.io]
    resources: [workspaces/finalizers]
    verbs: [update]
  - apiGroups: [headland.dev]
    resources: [agentpools]
    verbs: [get, list, watch, patch]
  - apiGroups: [headland.dev]
    resources: [agentpools/status, agentpools/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, watch, create, update]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch, create]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  # To see that the namespace is being deleted. A Role reaches no namespace but its own.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [{{ . | quote }}]
    verbs: [get]
---
{{ include "headland.roleBinding" (dict "root" $ "part" "operator" "role" $role "namespace" .) }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-election
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headland.labels" $part | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
{{ include "headland.roleBinding" (dict "root" . "part" "operator" "role" (printf "%s-election" $name) "namespace" .Release.Namespace) }}
{{- if .Values.operator.outliveNamespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role | quote }}
  labels: {{- include "headland.labels" $part | nindent 4 }}
rules:
  - apiGroups: [app.terraform.io, headland.dev]
    resources: [workspaces, agentpools]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: {{ toJson $watched }}
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role | quote }}
  labels: {{- include "headland.labels" $part | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
{{- end }}
