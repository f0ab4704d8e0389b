# terraform_data is built into both engines, so this downloads no provider.

variable "name" {
  description = "Who to greet."
  type        = string
  default     = "world"
}

resource "terraform_data" "greeting" {
  input = "Hello, ${var.name}!"
}

output "greeting" {
  value = terraform_data.greeting.output
}
