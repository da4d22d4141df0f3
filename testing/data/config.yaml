# Widgets stand for clusters in the tests. src/provisioner.rs writes their status.
memberKinds:
  - apiVersion: test.example.com/v1
    kind: Widget
    ready: self.status.phase == 'Running'
    failed: self.status.phase == 'Failed'
    message: self.status.message
    kubeconfigSecret: self.metadata.name + '-kubeconfig'
    sleep:
      toldToSleep: self.spec.asleep
      asleep: self.status.phase == 'Asleep'
      sleepPatch: {spec: {asleep: true}}
      wakePatch: {spec: {asleep: false}}
  - apiVersion: late.example.com/v1
    kind: Gadget
    ready: "true"
