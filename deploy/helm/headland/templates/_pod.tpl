{{/* What the three pods share. Each takes (dict "root" $ "part" NAME "values" .Values.PART). */}}

{{- define "headland.serviceAccount" -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "headland.metadata" . | nindent 2 }}
  annotations: {{- toYaml .values.serviceAccountAnnotations | nindent 4 }}
{{- end }}

{{- define "headland.podLabels" -}}
{{ merge (include "headland.selector" . | fromYaml) .values.podLabels | toYaml }}
{{- end }}

{{- define "headland.pod" -}}
serviceAccountName: {{ .root.Release.Name }}-{{ .part }}
{{- /* A Service named headland would otherwise set HEADLAND_ variables. */}}
enableServiceLinks: false
{{- $safe := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") "fsGroupChangePolicy" "OnRootMismatch" }}
securityContext: {{- mergeOverwrite $safe (.root.Values.podSecurityContext | default dict) | toYaml | nindent 2 }}
{{- with .root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- range $key, $value := pick .values "nodeSelector" "tolerations" "affinity" }}
{{- with $value }}
{{ $key }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{- define "headland.container" -}}
imagePullPolicy: {{ .root.Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- range $key, $value := pick .values "resources" "envFrom" }}
{{- with $value }}
{{ $key }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{/* The chart's variables, from "own" (name to text, or to a valueFrom), then the user's. */}}
{{- define "headland.env" -}}
{{- $env := list }}
{{- range $name, $value := .own }}
{{- if kindIs "map" $value }}
{{- $env = append $env (dict "name" $name "valueFrom" $value) }}
{{- else if $value }}
{{- $env = append $env (dict "name" $name "value" $value) }}
{{- end }}
{{- end }}
{{- range .values.env }}
{{- if hasKey $.own .name }}
{{- fail (printf "%s.env names %s, which the chart sets from its values: see values.yaml" $.part .name) }}
{{- end }}
{{- end }}
{{- concat $env (.values.env | default list) | toYaml }}
{{- end }}

{{/* The volume of the authority that agents and the operator trust. It leaves out every key. */}}
{{- define "headland.caVolume" -}}
name: ca
secret:
  secretName: {{ include "headland.caSecret" . | quote }}
  items:
    - {key: ca.crt, path: ca.crt}
{{- end }}
