most_changes: 50
stateful_types:
  - aws_db_instance
  - aws_s3_bucket
  - kubernetes_persistent_volume_claim_v1
  - terraform_data # so that the set can be tried with no provider
