apiVersion: v2
name: clusterpool
description: Keeps pools of Kubernetes clusters built ahead of need
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
