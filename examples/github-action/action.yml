name: Claim a cluster
description: Claims a cluster from a pool, exports KUBECONFIG, and releases it when the job ends. Needs clusterpool on PATH.
inputs:
  pool:
    description: The pool, as NAME or NAMESPACE/NAME. Give this or selector.
  selector:
    description: Take from any pool whose labels match, such as os=linux,arch=arm64.
  kubeconfig:
    description: The path of the management cluster's kubeconfig. The default is the one that kubectl would use.
  context:
    description: The kubeconfig's context.
  namespace:
    description: The claim's namespace. The default is the context's.
  domain:
    description: An embedder's domain, for its pools. The default is CLUSTERPOOL_DOMAIN, or else clusterpool.rs.
  subjects:
    description: Who may read the cluster's kubeconfig, one a line, such as serviceaccount:runner.
  allow-plugins:
    description: The credential plugins that the cluster's kubeconfig may run, one a line, as for --allow-plugin.
  priority:
    description: Higher is served first.
  timeout:
    description: How long to wait for a cluster.
    default: 2h
  lifetime:
    description: If the runner dies, the cluster is freed within this long.
    default: 2m
outputs:
  claim:
    description: The claim's name.
  kubeconfig:
    description: The path of the claimed cluster's kubeconfig.
runs:
  using: node24
  main: main.mjs
  post: post.mjs
  post-if: always()
