{{- if .Values.agents.enabled }}
{{- $v := .Values.agents }}
{{- $part := dict "root" . "part" "agents" "values" $v }}
{{- $ca := include "headland.caSecret" . }}
{{- $token := dict "name" $v.tokenSecret "key" "token" }}
{{- if include "headland.makesPool" . }}
  {{- $token = dict "name" (include "headland.keysSecret" .) "key" "agent-token" }}
{{- end }}
{{- $passEnv := $v.passEnv }}
{{- $allowPaths := $v.allowPaths }}
{{- if $v.clusterAccess }}
  {{- $passEnv = append $passEnv "KUBERNETES_SERVICE_*" }}
  {{- $allowPaths = append $allowPaths "/var/run/secrets/kubernetes.io/serviceaccount:ro" }}
{{- end }}
{{- $env := dict
  "TFC_ADDRESS" ($v.address | default (include "headland.url" .))
  "TFC_AGENT_TOKEN" (dict "secretKeyRef" $token)
  "TFC_AGENT_NAME" (dict "fieldRef" (dict "fieldPath" "metadata.name"))
  "TFC_AGENT_DATA_DIR" "/home/tfc-agent/.tfc-agent"
  "HEADLAND_SLOTS" (int $v.slots | toString)
  "HEADLAND_GRACE_PERIOD" (printf "%ds" (int $v.gracePeriodSeconds))
  "HEADLAND_CA_FILE" (and $ca "/etc/headland/ca/ca.crt")
  "HEADLAND_PASS_ENV" (join "," $passEnv)
  "HEADLAND_ALLOW_PATH" (join "," $allowPaths)
}}
{{- $annotations := dict }}
{{- if not $v.evictable }}
  {{- $annotations = dict "cluster-autoscaler.kubernetes.io/safe-to-evict" "false" "karpenter.sh/do-not-disrupt" "true" }}
{{- end }}
{{ include "headland.serviceAccount" $part }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "headland.metadata" $part | nindent 2 }}
spec:
  replicas: {{ int $v.replicas }}
  # An agent with a wrong token or CA ends at once, which then halts a rollout.
  minReadySeconds: 10
  selector:
    matchLabels: {{- include "headland.selector" $part | nindent 6 }}
  template:
    metadata:
      labels: {{- include "headland.podLabels" $part | nindent 8 }}
      annotations: {{- mergeOverwrite $annotations $v.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "headland.pod" $part | nindent 6 }}
      automountServiceAccountToken: {{ $v.clusterAccess }}
      terminationGracePeriodSeconds: {{ int $v.gracePeriodSeconds }}
      containers:
        # It has no liveness probe, since a restart would kill its jobs.
        - name: agent
          image: {{ include "headland.agentImage" . | quote }}
          command: [headland, agent]
          {{- include "headland.container" $part | nindent 10 }}
          env: {{- include "headland.env" (merge (dict "own" $env) $part) | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /home/tfc-agent/.tfc-agent}
            - {name: tmp, mountPath: /tmp}
            {{- if $ca }}
            - {name: ca, mountPath: /etc/headland/ca, readOnly: true}
            {{- end }}
            {{- with $v.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- if $ca }}
        - {{ include "headland.caVolume" . | indent 10 | trim }}
        {{- end }}
        {{- with $v.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- if not $v.evictable }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "headland.metadata" $part | nindent 2 }}
spec:
  maxUnavailable: 0
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "headland.selector" $part | nindent 6 }}
{{- end }}
{{- end }}
