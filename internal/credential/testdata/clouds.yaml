clouds:
  shop:
    auth: &login
      auth_url: https://keystone.example.com:5000/v3
      username: ada
      password: 0123
      project_name: shop
      user_domain_name: people
    regions:
      - name: RegionOne
    identity_api_version: 3
  billing:
    auth:
      <<: *login
      project_name: billing
    regions: [east, west]
    endpoint_type: internalURL
    verify: False
  robot:
    auth_type: v3applicationcredential
    auth:
      auth_url: https://keystone.example.com:5000
      application_credential_id: abc
      project_name: shop
    cacert: ca.pem
