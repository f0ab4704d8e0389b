{{- if .Values.server.enabled }}
{{- $v := .Values.server }}
{{- $part := dict "root" . "part" "server" }}
{{- $scheme := eq $v.tls.mode "none" | ternary "http" "https" }}
apiVersion: v1
kind: Service
metadata: {{- include "headland.metadata" $part | nindent 2 }}
  annotations: {{- toYaml $v.service.annotations | nindent 4 }}
spec:
  type: {{ $v.service.type }}
  selector: {{- include "headland.selector" $part | nindent 4 }}
  ports:
    - name: {{ $scheme }}
      appProtocol: {{ $scheme }}
      port: {{ eq $scheme "http" | ternary 80 443 }}
      targetPort: api
{{- if $v.ingress.enabled }}
{{- /* ingress-nginx would otherwise speak HTTP to the server, and refuse a state over 1 MB. */}}
{{- $nginx := dict "nginx.ingress.kubernetes.io/backend-protocol" (upper $scheme) "nginx.ingress.kubernetes.io/proxy-body-size" "0" }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "headland.metadata" $part | nindent 2 }}
  annotations: {{- mergeOverwrite $nginx $v.ingress.annotations | toYaml | nindent 4 }}
spec:
  {{- with $v.ingress.className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  tls:
    - hosts: [{{ $v.ingress.host | quote }}]
      {{- with $v.ingress.tlsSecret }}
      secretName: {{ . | quote }}
      {{- end }}
  rules:
    - host: {{ $v.ingress.host | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ .Release.Name }}-server
                port:
                  name: {{ $scheme }}
{{- end }}
{{- end }}
