apiVersion: v2
name: headland
description: Headland's server, agents and Kubernetes operator, each optional
type: application
version: 0.1.0
appVersion: dev
kubeVersion: ">=1.29.0-0"
