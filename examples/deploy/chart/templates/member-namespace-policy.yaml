{{- /* Refuses to delete a member's namespace, or a Secret that was copied there, while the member may need it to be destroyed.
The controller lifts the guard with an annotation once the member is gone. */}}
{{- if and .Values.memberNamespaces (include "clusterpool.isOn" .Values.protectCredentials) }}
{{- $domain := include "clusterpool.domain" . }}
{{- $name := printf "%s-members.%s" (include "clusterpool.name" .) .Release.Namespace }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name | quote }}
  labels: {{- include "clusterpool.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - {key: {{ printf "%s/made-for" $domain | quote }}, operator: Exists}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [namespaces, secrets]}
  matchConditions:
    - name: is-namespace-or-copy
      expression: >-
        request.resource.resource == 'namespaces'
        || '{{ $domain }}/copy-of' in oldObject.metadata.?annotations.orValue({})
    - name: deletion-has-not-begun
      expression: "!has(oldObject.metadata.deletionTimestamp)"
  variables:
    - name: home
      expression: "request.resource.resource == 'namespaces' ? dyn(oldObject) : dyn(namespaceObject)"
    - name: notes
      expression: variables.home.metadata.?annotations.orValue({})
  validations:
    # The controller can't know a namespace as its own without these three annotations, and would never lift the guard.
    - expression: >-
        !['member', 'member-kind', 'pool-namespace'].all(key, '{{ $domain }}/' + key in variables.notes)
        || variables.notes[?'{{ $domain }}/allow-delete'].orValue('') == 'true'
      messageExpression: >-
        'The namespace holds ' + string(variables.notes['{{ $domain }}/member']) + ', a member of the pool '
        + string(variables.notes['{{ $domain }}/pool-namespace']) + '/' + string(variables.home.metadata.labels['{{ $domain }}/made-for'])
        + ', whose cluster would go on running without its credentials. Delete the member or its claim, and the controller '
        + 'then deletes the namespace. To go ahead anyway, annotate the namespace with {{ $domain }}/allow-delete=true.'
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name | quote }}
  labels: {{- include "clusterpool.labels" . | nindent 4 }}
spec:
  policyName: {{ $name | quote }}
  validationActions: [Deny]
{{- end }}
