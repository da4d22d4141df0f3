apiVersion: v1
kind: Service
metadata: {{- include "clusterpool.metadata" . | nindent 2 }}
spec:
  selector: {{- include "clusterpool.labels" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "clusterpool.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ merge (include "clusterpool.labels" . | fromYaml) .Values.serviceMonitor.labels | toJson }}
spec:
  selector:
    matchLabels: {{- include "clusterpool.labels" . | nindent 6 }}
  endpoints:
    - {port: metrics, interval: {{ .Values.serviceMonitor.interval | quote }}}
{{- end }}
