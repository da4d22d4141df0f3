# A workflow that uses the Action, on a runner that has clusterpool, kubectl and a kubeconfig for the management cluster.
name: End to end
on: push
permissions:
  contents: read
jobs:
  e2e:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - id: cluster
        uses: ./examples/github-action
        with:
          pool: ci
          subjects: serviceaccount:runner
          timeout: 30m
      - run: kubectl get namespaces
      - run: echo "$CLAIM"
        env:
          CLAIM: ${{ steps.cluster.outputs.claim }}
