{{- /* Refuses to delete a pool's namespace, or a Secret that it names, while its clusters may need them to be destroyed. */}}
{{- if include "clusterpool.isOn" .Values.protectCredentials }}
{{- $domain := include "clusterpool.domain" . }}
{{- $name := printf "%s.%s" (include "clusterpool.name" .) .Release.Namespace }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name | quote }}
  labels: {{- include "clusterpool.labels" . | nindent 4 }}
spec:
  # With Fail, no Secret or namespace in the cluster could be deleted while the pools' CRD is missing.
  failurePolicy: Ignore
  # The policy runs once for each pool in the namespace, with that pool as `params`.
  paramKind: {apiVersion: {{ printf "%s/v1alpha1" $domain | quote }}, kind: ClusterPool}
  matchConstraints:
    {{- if .Values.singleNamespace }}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}
    {{- end }}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [namespaces, secrets]}
  matchConditions:
    - name: pool-may-have-clusters
      expression: >-
        !has(params.metadata.deletionTimestamp)
        || '{{ $domain }}/members' in params.metadata.?finalizers.orValue([])
    - name: deletion-has-not-begun
      expression: "!has(oldObject.metadata.deletionTimestamp)"
  variables:
    # A request to delete a whole collection has no name of its own.
    - name: name
      expression: oldObject.metadata.name
    # The controller deletes its own companions, each after its member.
    - name: isGuardedSecret
      expression: >-
        request.resource.resource == 'secrets'
        && !('{{ $domain }}/made-for' in oldObject.metadata.?labels.orValue({}))
        && oldObject.metadata.?annotations[?'{{ $domain }}/allow-delete'].orValue('') != 'true'
    # CEL can't walk an object of unknown depth, so it searches the object as text. Its keys are sorted.
    - name: text
      expression: >-
        '%s'.format([[dyn(params.spec.template), dyn(params.spec.?companions.orValue([]))]])
        .replace('$(POOL_NAME)', params.metadata.name)
        .replace('$(NAMESPACE)', params.metadata.namespace)
    # Such as credentialsSecretRef: {name: aws}, imagePullSecrets: [{name: registry}] and {kind: Secret, name: aws}.
    - name: references
      expression: >-
        (variables.text.findAll(r'(?i)(secret|credential|identityRef)\w*":(\{[^{}]*\}|\[[^\[\]]*\])')
        + variables.text.findAll(r'\{[^{}]*"kind":"Secret"[^{}]*\}'))
        .map(found, found.findAll(r'\{[^{}]*\}').filter(reference,
        (!reference.contains('"kind":') || reference.contains('"kind":"Secret"'))
        && (!reference.matches('"namespace":"[^"]') || reference.contains('"namespace":"' + params.metadata.namespace + '"'))))
        .map(kept, kept.join())
        .join()
    # Those, and such as secretName: aws, or a ClusterClass variable {name: credsSecretName, value: aws}.
    - name: secretNames
      expression: >-
        (variables.references.findAll(r'"name":"[^"]+')
        + variables.text.findAll(r'(?i)secret(Name|Ref)?(", "value)?":"[^"]+'))
        .map(field, field.substring(field.lastIndexOf('"') + 1))
    - name: slotPatterns
      expression: variables.secretNames.filter(pattern, pattern.contains('$(SLOT'))
    - name: isNamedForNumberedSlot
      expression: >-
        !has(params.spec.inventory)
        && variables.slotPatterns.exists(pattern,
        variables.name.matches('^' + pattern.replace('.', '[.]').replace('$(SLOT)', '[0-9]+') + '$'))
    - name: isNamedForInventorySlot
      expression: >-
        variables.slotPatterns.exists(pattern, params.spec.?inventory.orValue([]).exists(slot,
        pattern.replace('$(SLOT)', slot.name) == variables.name
        || slot.?values.orValue({}).exists(key,
        pattern.replace('$(SLOT)', slot.name).replace('$(SLOT.' + key + ')', slot.values[key]) == variables.name)))
    # A Secret of one slot that has an owner was made by the provisioner, which must be able to delete it.
    - name: isNamedForSlot
      expression: >-
        !has(oldObject.metadata.ownerReferences)
        && (variables.isNamedForNumberedSlot || variables.isNamedForInventorySlot)
    - name: advice
      expression: >-
        'Release the claims of the pool, run `kubectl delete clusterpools.{{ $domain }} ' + params.metadata.name
        + ' -n ' + params.metadata.namespace + '`, and try again when the pool is gone.'
    - name: secretMessage
      expression: >-
        'The pool ' + params.metadata.name + ' needs the Secret ' + variables.name + ' to destroy its clusters. '
        + variables.advice + ' To change the Secret, edit it in place. To delete it anyway, annotate it with '
        + '{{ $domain }}/allow-delete=true.'
  validations:
    - expression: request.resource.resource != 'namespaces' || variables.name != params.metadata.namespace
      messageExpression: >-
        'The namespace holds the pool ' + params.metadata.name + ', whose clusters would go on running. '
        + variables.advice
      reason: Forbidden
    - expression: >-
        !variables.isGuardedSecret
        || !(params.spec.?dependsOn.orValue([]).exists(needed,
        needed.apiVersion == 'v1' && needed.kind == 'Secret' && needed.name == variables.name)
        || params.spec.?memberNamespace.?copy.orValue([]).exists(copied,
        copied.kind == 'Secret' && copied.name == variables.name))
      messageExpression: variables.secretMessage
      reason: Forbidden
    - expression: >-
        !variables.isGuardedSecret || !(variables.name in variables.secretNames || variables.isNamedForSlot)
      messageExpression: variables.secretMessage
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name | quote }}
  labels: {{- include "clusterpool.labels" . | nindent 4 }}
spec:
  policyName: {{ $name | quote }}
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
{{- end }}
