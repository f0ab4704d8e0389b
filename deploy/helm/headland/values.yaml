server:
  enabled: true
agents:
  enabled: false
operator:
  enabled: false
  address: ""
  watchNamespaces: []
