# Stands in for a real service, so that the example needs no provider and no cloud.

variable "region" {
  type = string
}

variable "release" {
  type = string
}

resource "terraform_data" "network" {
  input = { region = var.region, cidr = "10.0.0.0/16" }
}

resource "terraform_data" "server" {
  input = { region = var.region, release = var.release, size = "small" }
}

output "release" {
  value = var.release
}
