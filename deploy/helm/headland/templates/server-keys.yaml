{{- /*
The keys are made once, by a hook. A hook's object is no part of the release, so
no upgrade, rollback or uninstall changes or removes it.
*/}}
{{- if and .Values.server.enabled (not .Values.server.keysSecret) }}
{{- $name := include "headland.keysSecret" . }}
{{- $namespace := .Release.Namespace }}
{{- if not (lookup "v1" "Secret" $namespace $name) }}
{{- /* A cluster answers with a list, even an empty one. Without a cluster there is no answer. */}}
{{- if not (lookup "v1" "Secret" $namespace "") }}
  {{- fail "the chart cannot see the cluster (helm template, Argo CD), and would make new keys at every rendering: create a Secret as docs/kubernetes.md shows under \"Keys\", and name it in server.keysSecret" }}
{{- end }}
{{- $server := printf "%s-server" .Release.Name }}
{{- if or (lookup "apps/v1" "Deployment" $namespace $server) (lookup "v1" "PersistentVolumeClaim" $namespace $server) }}
  {{- fail (printf "the Secret %s is missing, and new keys could not read what the server has stored: restore it from a backup, or name yours in server.keysSecret. To start afresh, delete the Deployment and the PersistentVolumeClaim %s" $name $server) }}
{{- end }}
{{- $ca := genCA (printf "Headland CA %s" (dateInZone "2006-01-02T15:04:05Z" now "UTC")) 7300 }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "headland.labels" (dict "root" . "part" "server") | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
data:
  master.key: {{ randBytes 32 | b64enc }}
  admin-token: {{ randAlphaNum 48 | b64enc }}
  agent-token: {{ randAlphaNum 48 | b64enc }}
  ca.crt: {{ $ca.Cert | b64enc }}
  ca.key: {{ $ca.Key | b64enc }}
{{- end }}
{{- end }}
