{{/* Those that take a part are called with (dict "root" $ "part" "server"). */}}

{{- define "headland.selector" -}}
app.kubernetes.io/name: headland
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .part }}
{{- end }}

{{- define "headland.labels" -}}
{{ include "headland.selector" . }}
app.kubernetes.io/managed-by: {{ .root.Release.Service }}
helm.sh/chart: {{ .root.Chart.Name }}-{{ .root.Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "headland.roleBinding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .role | quote }}
  namespace: {{ .namespace | quote }}
  labels: {{- include "headland.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ .role | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ .root.Release.Name }}-{{ .part }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{- define "headland.metadata" -}}
name: {{ .root.Release.Name }}-{{ .part }}
namespace: {{ .root.Release.Namespace | quote }}
labels: {{- include "headland.labels" . | nindent 2 }}
{{- end }}

{{- define "headland.image" -}}
{{- with .root.Values.image.registry }}{{ . }}/{{ end -}}
headland-{{ .target }}:{{ .root.Values.image.tag | default .root.Chart.AppVersion }}
{{- end }}

{{/* The rest take $. */}}

{{- define "headland.agentImage" -}}
{{ .Values.agents.image | default (include "headland.image" (dict "root" . "target" "agent")) }}
{{- end }}

{{- define "headland.serviceHost" -}}
{{ .Release.Name }}-server.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "headland.url" -}}
{{- $server := .Values.server }}
{{- if $server.url }}{{ trimSuffix "/" $server.url }}
{{- else if $server.ingress.enabled }}https://{{ $server.ingress.host }}
{{- else }}https://{{ include "headland.serviceHost" . }}
{{- end }}
{{- end }}

{{- define "headland.keysSecret" -}}
{{ .Values.server.keysSecret | default (printf "%s-keys" .Release.Name) }}
{{- end }}

{{/* These are empty for "none" and "no". */}}

{{- define "headland.caSecret" -}}
{{- if .Values.caSecret }}{{ .Values.caSecret }}
{{- else if and .Values.server.enabled (eq .Values.server.tls.mode "generated") }}{{ include "headland.keysSecret" . }}
{{- end }}
{{- end }}

{{- define "headland.needsVolume" -}}
{{- if not (and .Values.server.databaseSecret .Values.server.blobURL) }}yes{{ end }}
{{- end }}

{{- define "headland.makesPool" -}}
{{- if and .Values.server.enabled .Values.agents.enabled (not .Values.agents.tokenSecret) }}yes{{ end }}
{{- end }}
