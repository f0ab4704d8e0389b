variable "headland_host" {
  description = "The host and port of Headland's URL."
  type        = string
}

variable "organization" {
  type    = string
  default = "main"
}

data "terraform_remote_state" "test" {
  backend = "remote"
  config = {
    hostname     = var.headland_host
    organization = var.organization
    workspaces   = { name = "test" }
  }
}

module "service" {
  source  = "../../modules/service"
  region  = "prod"
  release = data.terraform_remote_state.test.outputs.release
}

output "release" {
  value = module.service.release
}
