policy "keep-data" {
  query             = "data.terraform.keep_data.deny"
  enforcement_level = "mandatory"
  description       = "No plan destroys or replaces a resource that holds data."
}

policy "small-steps" {
  query             = "data.terraform.small_steps.deny"
  enforcement_level = "advisory"
  description       = "A plan is small enough to be reviewed."
}
