module "service" {
  source  = "../../modules/service"
  region  = "test"
  release = "1.0.0"
}

output "release" {
  description = "What production may run, now that it works here."
  value       = module.service.release
}
