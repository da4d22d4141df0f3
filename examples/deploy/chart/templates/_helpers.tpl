{{- define "clusterpool.name" -}}
{{- if contains "clusterpool" .Release.Name }}{{ .Release.Name }}{{ else }}{{ printf "%s-clusterpool" .Release.Name | trunc 63 | trimSuffix "-" }}{{ end }}
{{- end }}

{{- define "clusterpool.labels" -}}
app.kubernetes.io/name: clusterpool
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "clusterpool.metadata" -}}
name: {{ include "clusterpool.name" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "clusterpool.labels" . | nindent 2 }}
{{- end }}

{{/* `helm upgrade --reuse-values` leaves out the values that an older release lacked, so these two have defaults here. */}}
{{- define "clusterpool.domain" -}}
{{- .Values.domain | default "clusterpool.rs" }}
{{- end }}

{{- define "clusterpool.isOn" -}}
{{- if ne (toString .) "false" }}true{{ end }}
{{- end }}

{{/* The versions of a CRD with their schemas, as text that can be compared. */}}
{{- define "clusterpool.schemas" -}}
{{- range .spec.versions }}{{ .name }}{{ toJson .schema }}{{ end }}
{{- end }}

{{/* The controller's configuration file. */}}
{{- define "clusterpool.config" -}}
{{- $config := dict "builtInKinds" .Values.builtInKinds "memberKinds" list "companionKinds" list "dependencyKinds" list }}
{{- range .Values.memberKinds }}
{{- $_ := set $config "memberKinds" (append $config.memberKinds (omit . "resource")) }}
{{- end }}
{{- range $list := list "companionKinds" "dependencyKinds" }}
{{- range get $.Values $list }}
{{- $_ := set $config $list (append (get $config $list) (list .kind .group | compact | join ".")) }}
{{- end }}
{{- end }}
{{- if not (kindIs "invalid" .Values.maxPoolSize) }}
{{- $_ := set $config "maxPoolSize" (int64 .Values.maxPoolSize) }}
{{- end }}
{{- if .Values.kamajiSleeps }}
{{- $_ := set $config "kamajiSleeps" true }}
{{- end }}
{{- if .Values.memberAccess }}
{{- $_ := set $config "memberAccess" true }}
{{- end }}
{{- if .Values.memberNamespaces }}
{{- $_ := set $config "memberNamespaces" true }}
{{- end }}
{{- if not (kindIs "invalid" .Values.memberNamespaceLabels) }}
{{- $_ := set $config "memberNamespaceLabels" .Values.memberNamespaceLabels }}
{{- end }}
{{- toYaml $config }}
{{- end }}

{{/* Helm reads a number in a values file as a float, and would print 20261225 as 2.0261225e+07. */}}
{{- define "clusterpool.tag" -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion }}
{{- if kindIs "float64" $tag }}{{ int64 $tag }}{{ else }}{{ $tag }}{{ end }}
{{- end }}

{{/* One RBAC rule, from a group, a resource and verbs. */}}
{{- define "clusterpool.rule" }}
- {{ dict "apiGroups" (list (index . 0 | default "")) "resources" (list (index . 1)) "verbs" (splitList " " (index . 2)) | toJson }}
{{- end }}
