apiVersion: v1
kind: ConfigMap
metadata: {{- include "clusterpool.metadata" . | nindent 2 }}
data:
  config.yaml: {{ include "clusterpool.config" . | toJson }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "clusterpool.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas | int }}
  selector:
    matchLabels: {{- include "clusterpool.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "clusterpool.labels" . | nindent 8 }}
      annotations: {{ merge (dict "checksum/config" (include "clusterpool.config" . | sha256sum)) (.Values.podAnnotations | default dict) | toJson }}
    spec:
      serviceAccountName: {{ include "clusterpool.name" . | quote }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      {{- with .Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "clusterpool.labels" . | nindent 14 }}
      containers:
        - name: controller
          image: {{ printf "%s:%s" .Values.image.repository (include "clusterpool.tag" .) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy | quote }}
          args:
            - controller
            - --config=/etc/clusterpool/config.yaml
            - {{ printf "--domain=%s" (include "clusterpool.domain" .) | quote }}
            - --metrics-addr=:8080
            - --leader-elect
            - {{ printf "--lease-name=%s" (include "clusterpool.name" .) | quote }}
            - {{ printf "--lease-namespace=%s" .Release.Namespace | quote }}
            - {{ printf "--log-format=%s" .Values.logFormat | quote }}
            - {{ printf "--log-level=%s" (.Values.logLevel | default "info") | quote }}
            {{- if .Values.singleNamespace }}
            - {{ printf "--namespace=%s" .Release.Namespace | quote }}
            {{- end }}
            {{- with .Values.selector }}
            - {{ printf "--selector=%s" . | quote }}
            {{- end }}
            {{- with .Values.featureGates }}
            - {{ printf "--feature-gates=%s" . | quote }}
            {{- end }}
          {{- with .Values.env }}
          env: {{ toJson . }}
          {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/clusterpool, readOnly: true}
      volumes:
        - name: config
          configMap: {name: {{ include "clusterpool.name" . | quote }}}
{{- if and (include "clusterpool.isOn" .Values.podDisruptionBudget) (gt (.Values.replicas | int) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "clusterpool.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "clusterpool.labels" . | nindent 6 }}
{{- end }}
