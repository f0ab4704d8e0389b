{{- if .Values.server.enabled }}
{{- $v := .Values.server }}
{{- $part := dict "root" . "part" "server" "values" $v }}
{{- $keys := include "headland.keysSecret" . }}
{{- $volume := include "headland.needsVolume" . }}
{{- $scheme := eq $v.tls.mode "none" | ternary "HTTP" "HTTPS" }}
{{- $host := include "headland.serviceHost" . }}
{{- $env := dict
  "HEADLAND_LISTEN" ":8443"
  "HEADLAND_URL" (include "headland.url" .)
  "HEADLAND_SLOTS" "0"
  "HEADLAND_DATA_DIR" "/var/lib/headland"
  "HEADLAND_MASTER_KEY_FILE" "/etc/headland/keys/master.key"
  "HEADLAND_ADMIN_TOKEN" (dict "secretKeyRef" (dict "name" $keys "key" "admin-token"))
  "HEADLAND_DATABASE_URL" (and $v.databaseSecret (dict "secretKeyRef" (dict "name" $v.databaseSecret "key" "url")))
  "HEADLAND_BLOB_URL" $v.blobURL
}}
{{- if eq $v.tls.mode "generated" }}
  {{- $_ := set $env "HEADLAND_TLS_SAN" (printf "%s,%s,%s-server" $host (trimSuffix ".svc" $host) .Release.Name) }}
{{- else if eq $v.tls.mode "secret" }}
  {{- $_ := merge $env (dict "HEADLAND_TLS_CERT" "/etc/headland/tls/tls.crt" "HEADLAND_TLS_KEY" "/etc/headland/tls/tls.key") }}
{{- else }}
  {{- $_ := set $env "HEADLAND_PLAIN_HTTP" "true" }}
{{- end }}
{{- if include "headland.makesPool" . }}
  {{- $_ := set $env "HEADLAND_AGENT_POOL" .Values.agents.pool }}
  {{- $_ := set $env "HEADLAND_AGENT_TOKEN" (dict "secretKeyRef" (dict "name" $keys "key" "agent-token")) }}
{{- end }}
{{ include "headland.serviceAccount" $part }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "headland.metadata" $part | nindent 2 }}
spec:
  replicas: {{ int $v.replicas }}
  strategy:
    {{- if $volume }}
    # The old server lets go of the volume first. Jobs go on, and report to the new one.
    type: Recreate
    {{- else }}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels: {{- include "headland.selector" $part | nindent 6 }}
  template:
    metadata:
      labels: {{- include "headland.podLabels" $part | nindent 8 }}
      annotations: {{- toYaml $v.podAnnotations | nindent 8 }}
    spec:
      {{- include "headland.pod" $part | nindent 6 }}
      automountServiceAccountToken: false
      {{- if not $volume }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "headland.selector" $part | nindent 14 }}
      {{- end }}
      containers:
        - name: server
          image: {{ include "headland.image" (dict "root" . "target" "server") | quote }}
          command: [headland, server]
          {{- include "headland.container" $part | nindent 10 }}
          env: {{- include "headland.env" (merge (dict "own" $env) $part) | nindent 12 }}
          ports:
            - {name: api, containerPort: 8443}
          # A start may migrate the schema.
          startupProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: api, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          {{- if not $volume }}
          # Requests keep coming until the Service has dropped the pod.
          lifecycle:
            preStop:
              exec:
                command: [sleep, "5"]
          {{- end }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/headland}
            - {name: tmp, mountPath: /tmp}
            - {name: keys, mountPath: /etc/headland/keys, readOnly: true}
            {{- if eq $v.tls.mode "generated" }}
            # Every replica finds the same authority, and issues and renews a certificate of its own.
            - {name: tls, mountPath: /var/lib/headland/tls}
            - {name: keys, mountPath: /var/lib/headland/tls/ca.pem, subPath: ca.crt, readOnly: true}
            - {name: keys, mountPath: /var/lib/headland/tls/ca-key.pem, subPath: ca.key, readOnly: true}
            {{- else if eq $v.tls.mode "secret" }}
            - {name: tls, mountPath: /etc/headland/tls, readOnly: true}
            {{- end }}
            {{- with $v.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: data
          {{- if $volume }}
          persistentVolumeClaim:
            claimName: {{ $v.volume.existingClaim | default (printf "%s-server" .Release.Name) | quote }}
          {{- else }}
          emptyDir: {}
          {{- end }}
        - {name: tmp, emptyDir: {}}
        - name: keys
          secret:
            secretName: {{ $keys | quote }}
            defaultMode: 288 # 0440
            items:
              - {key: master.key, path: master.key}
              {{- if eq $v.tls.mode "generated" }}
              - {key: ca.crt, path: ca.crt}
              - {key: ca.key, path: ca.key}
              {{- end }}
        {{- if eq $v.tls.mode "generated" }}
        - {name: tls, emptyDir: {}}
        {{- else if eq $v.tls.mode "secret" }}
        - name: tls
          secret:
            secretName: {{ $v.tls.secret | quote }}
            defaultMode: 288
        {{- end }}
        {{- with $v.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- if and $volume (not $v.volume.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "headland.metadata" $part | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  accessModes: [ReadWriteOnce]
  {{- with $v.volume.storageClass }}
  storageClassName: {{ . | quote }}
  {{- end }}
  resources:
    requests:
      storage: {{ $v.volume.size }}
{{- end }}
{{- if gt (int $v.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "headland.metadata" $part | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "headland.selector" $part | nindent 6 }}
{{- end }}
{{- end }}
