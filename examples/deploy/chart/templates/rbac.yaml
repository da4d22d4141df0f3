{{- $name := include "clusterpool.name" . }}
{{- $domain := include "clusterpool.domain" . }}
{{- $role := ternary "Role" "ClusterRole" .Values.singleNamespace }}
{{- /* Releases of one name in two namespaces must not share a ClusterRole. */}}
{{- $roleName := ternary $name (printf "%s:%s" .Release.Namespace $name) .Values.singleNamespace }}
{{- $manage := "get list watch create patch delete" }}
{{- $builtIn := dict
  "Cluster.cluster.x-k8s.io" (list "cluster.x-k8s.io" "clusters")
  "ClusterDeployment.hive.openshift.io" (list "hive.openshift.io" "clusterdeployments")
  "TenantControlPlane.kamaji.clastix.io" (list "kamaji.clastix.io" "tenantcontrolplanes") }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "clusterpool.metadata" . | nindent 2 }}
  {{- with (.Values.serviceAccount).annotations }}
  annotations: {{ toJson . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}
metadata:
  name: {{ $roleName | quote }}
  {{- if .Values.singleNamespace }}
  namespace: {{ .Release.Namespace | quote }}
  {{- end }}
  labels: {{- include "clusterpool.labels" . | nindent 4 }}
rules:
{{- include "clusterpool.rule" (list $domain "clusterpools" "get list watch patch") }}
{{- include "clusterpool.rule" (list $domain "clusterpools/status" "patch") }}
{{- include "clusterpool.rule" (list $domain "clusterclaims" "get list watch patch delete") }}
{{- include "clusterpool.rule" (list $domain "clusterclaims/status" "patch") }}
{{- include "clusterpool.rule" (list "events.k8s.io" "events" "create patch") }}
{{- include "clusterpool.rule" (list "" "resourcequotas" "list watch") }}
{{- range .Values.builtInKinds }}
{{- include "clusterpool.rule" (append (required (printf "builtInKinds: %s is not built in" .) (get $builtIn .)) $manage) }}
{{- end }}
{{- range .Values.memberKinds }}
{{- $group := splitList "/" .apiVersion | initial | join "" }}
{{- include "clusterpool.rule" (list $group (required "each of memberKinds needs a resource" .resource) $manage) }}
{{- end }}
{{- range .Values.companionKinds }}
{{- include "clusterpool.rule" (list .group (required "each of companionKinds needs a resource" .resource) $manage) }}
{{- end }}
{{- range .Values.dependencyKinds }}
{{- include "clusterpool.rule" (list .group (required "each of dependencyKinds needs a resource" .resource) "list watch") }}
{{- end }}
{{- if .Values.subjects }}
{{- include "clusterpool.rule" (list "rbac.authorization.k8s.io" "roles" $manage) }}
{{- include "clusterpool.rule" (list "rbac.authorization.k8s.io" "rolebindings" "get list watch create delete") }}
{{- include "clusterpool.rule" (list "" "secrets" "get") }}
{{- end }}
{{- if .Values.memberAccess }}
{{- include "clusterpool.rule" (list "" "secrets" "get list watch") }}
{{- include "clusterpool.rule" (list "" "configmaps" "list watch") }}
{{- end }}
{{- if .Values.claimsFrom }}
{{- if .Values.singleNamespace }}{{ fail "claimsFrom needs a controller that sees every namespace, so unset singleNamespace" }}{{ end }}
{{- include "clusterpool.rule" (list "" "secrets" $manage) }}
{{- include "clusterpool.rule" (list "" "namespaces" "list watch") }}
{{- end }}
{{- if .Values.memberNamespaces }}
{{- if .Values.singleNamespace }}{{ fail "memberNamespaces needs a controller that sees every namespace, so unset singleNamespace" }}{{ end }}
{{- range list "namespaces" "secrets" "configmaps" }}
{{- include "clusterpool.rule" (list "" . $manage) }}
{{- end }}
{{- end }}
{{- if .Values.alerts }}
{{- include "clusterpool.rule" (list "monitoring.coreos.com" "prometheusrules" $manage) }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata:
  name: {{ $roleName | quote }}
  {{- if .Values.singleNamespace }}
  namespace: {{ .Release.Namespace | quote }}
  {{- end }}
  labels: {{- include "clusterpool.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $role }}, name: {{ $roleName | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name | quote }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ printf "%s-lease" $name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "clusterpool.labels" . | nindent 4 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, update], resourceNames: [{{ $name | quote }}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ printf "%s-lease" $name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "clusterpool.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ printf "%s-lease" $name | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name | quote }}, namespace: {{ .Release.Namespace | quote }}}
