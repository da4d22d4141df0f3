# A workflow that uses the Action with no stored secret, on a runner that has clusterpool and kubectl.
name: End to end
on: push
permissions:
  contents: read
  id-token: write
jobs:
  e2e:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v7
      - id: cluster
        uses: ./examples/github-action
        with:
          server: https://management.example.com:6443
          ca: ${{ vars.MANAGEMENT_CA }}
          oidc-audience: https://management.example.com
          namespace: team-a
          pool: pools/ci
          timeout: 30m
          keep-on-failure: 30m
      - run: kubectl get namespaces
      - run: echo "$CLAIM"
        env:
          CLAIM: ${{ steps.cluster.outputs.claim }}
