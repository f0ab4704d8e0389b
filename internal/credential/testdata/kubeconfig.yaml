apiVersion: v1
kind: Config
current-context: prod
preferences: {}
clusters:
- name: one
  cluster:
    server: https://one.example.com:6443
    certificate-authority: ca.pem
- name: two
  cluster:
    server: https://two.example.com
    insecure-skip-tls-verify: true
contexts:
- name: prod
  context: {cluster: one, user: admin, namespace: shop}
- name: test
  context: {cluster: two, user: robot}
- name: cloud
  context: {cluster: two, user: plugin}
users:
- name: admin
  user:
    client-certificate: admin.crt
    client-key: admin.key
- name: robot
  user:
    token: hunter2-token
- name: plugin
  user:
    exec:
      apiVersion: client.authentication.k8s.io/v1
      command: get-token
      args: [--region, eu-west-1, --client-secret, hunter2-flag]
      env:
      - {name: PROFILE, value: production}
      - {name: API_TOKEN, value: hunter2-variable}
