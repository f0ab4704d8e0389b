{{- /* What values.schema.json cannot say clearly. This renders nothing. */}}
{{- $server := .Values.server }}
{{- if not (or $server.enabled .Values.agents.enabled .Values.operator.enabled) }}
  {{- fail "there is nothing to install: set server.enabled, agents.enabled or operator.enabled" }}
{{- end }}

{{- if $server.enabled }}
  {{- if not (regexMatch "^[a-z][-a-z0-9]*$" .Release.Name) }}
    {{- fail "the release's name is part of the Service's, so it must start with a letter and have no dots" }}
  {{- end }}
  {{- if and (gt (int $server.replicas) 1) (include "headland.needsVolume" .) }}
    {{- fail "several servers cannot share a volume: set server.databaseSecret (PostgreSQL) and server.blobURL (S3), or server.replicas=1" }}
  {{- end }}
  {{- if and $server.volume.existingClaim (not (include "headland.needsVolume" .)) }}
    {{- fail "server.volume.existingClaim would not be used, since server.databaseSecret and server.blobURL are set" }}
  {{- end }}
  {{- if ne (eq $server.tls.mode "secret") (not (empty $server.tls.secret)) }}
    {{- fail "server.tls.mode=secret and server.tls.secret go together" }}
  {{- end }}
  {{- if and $server.ingress.enabled (not $server.ingress.host) }}
    {{- fail "server.ingress.enabled needs server.ingress.host, such as headland.example.com" }}
  {{- end }}
  {{- if and $server.ingress.host (not $server.ingress.enabled) }}
    {{- fail "server.ingress.host has no effect without server.ingress.enabled=true" }}
  {{- end }}
  {{- if and (eq $server.tls.mode "none") (not $server.url) (not $server.ingress.enabled) }}
    {{- fail "the CLIs need HTTPS, so server.tls.mode=none needs server.ingress, or the address of your proxy in server.url" }}
  {{- end }}
  {{- if and (hasPrefix "http://" $server.url) (ne $server.tls.mode "none") }}
    {{- fail "server.url must start with https://, unless server.tls.mode is none" }}
  {{- end }}
{{- else }}
  {{- if and .Values.agents.enabled (not (and .Values.agents.address .Values.agents.tokenSecret)) }}
    {{- fail "without a server in this release, agents need agents.address and agents.tokenSecret (a Secret with a pool's token under `token`); or set agents.enabled=false" }}
  {{- end }}
  {{- if and .Values.operator.enabled (not .Values.operator.address) }}
    {{- fail "without a server in this release, the operator needs operator.address, such as https://headland.example.com" }}
  {{- end }}
{{- end }}
