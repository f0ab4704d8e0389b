# terraform_data is built into both engines, so this downloads no provider.

variable "name" {
  description = "Who to greet."
  type        = string
  default     = "world"
}

variable "replicas" {
  description = "How many copies to pretend to run."
  type        = number
  default     = 2
}

resource "terraform_data" "greeting" {
  input = "Hello, ${var.name}!"
}

resource "terraform_data" "page" {
  input = <<-EOT
    # ${terraform_data.greeting.input}

    This page is managed by Headland.
    It is served by ${var.replicas} replicas.
  EOT
}

resource "terraform_data" "replica" {
  count            = var.replicas
  triggers_replace = var.name
  depends_on       = [terraform_data.page]
}

output "greeting" {
  value = terraform_data.greeting.output
}
