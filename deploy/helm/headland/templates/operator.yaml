{{- if .Values.operator.enabled }}
{{- $v := .Values.operator }}
{{- $part := dict "root" . "part" "operator" "values" $v }}
{{- $ca := include "headland.caSecret" . }}
{{- $env := dict
  "POD_NAMESPACE" (dict "fieldRef" (dict "fieldPath" "metadata.namespace"))
  "HEADLAND_ADDRESS" ($v.address | default (include "headland.url" .))
  "HEADLAND_CA_FILE" (and $ca "/etc/headland/ca/ca.crt")
  "HEADLAND_WATCH_NAMESPACES" (join "," $v.watchNamespaces)
  "HEADLAND_SECRETS_DIR" "/tmp/secrets"
  "HEADLAND_ADOPT_EXISTING" (and $v.adoptExisting "true")
  "HEADLAND_CLUSTER_NAME" $v.clusterName
  "HEADLAND_AGENT_IMAGE" (include "headland.agentImage" .)
  "HEADLAND_PROBES_ADDRESS" ":8081"
  "HEADLAND_METRICS_ADDRESS" ":8080"
  "TF_CLI_CONFIG_FILE" (and $v.credentialsSecret "/etc/terraform/.terraformrc")
}}
{{ include "headland.serviceAccount" $part }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "headland.metadata" $part | nindent 2 }}
spec:
  replicas: {{ int $v.replicas }}
  selector:
    matchLabels: {{- include "headland.selector" $part | nindent 6 }}
  template:
    metadata:
      labels: {{- include "headland.podLabels" $part | nindent 8 }}
      annotations: {{- toYaml $v.podAnnotations | nindent 8 }}
    spec:
      {{- include "headland.pod" $part | nindent 6 }}
      containers:
        - name: operator
          image: {{ include "headland.image" (dict "root" . "target" "operator") | quote }}
          command: [headland-operator]
          {{- include "headland.container" $part | nindent 10 }}
          env: {{- include "headland.env" (merge (dict "own" $env) $part) | nindent 12 }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            timeoutSeconds: 5
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $v.credentialsSecret }}
            - {name: credentials, mountPath: /etc/terraform, readOnly: true}
            {{- end }}
            {{- if $v.variablesSecret }}
            - {name: variables, mountPath: /tmp/secrets, readOnly: true}
            {{- end }}
            {{- if $ca }}
            - {name: ca, mountPath: /etc/headland/ca, readOnly: true}
            {{- end }}
            {{- with $v.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- with $v.credentialsSecret }}
        - name: credentials
          secret:
            secretName: {{ . | quote }}
            optional: true
            items:
              - {key: credentials, path: .terraformrc}
        {{- end }}
        {{- with $v.variablesSecret }}
        - name: variables
          secret:
            secretName: {{ . | quote }}
            optional: true
        {{- end }}
        {{- if $ca }}
        - {{ include "headland.caVolume" . | indent 10 | trim }}
        {{- end }}
        {{- with $v.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
