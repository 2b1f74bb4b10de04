# What the other units must agree on. It needs no provider, and keeps its state in this folder.

variable "environment" {
  type = string
}

resource "terraform_data" "conventions" {
  input = {
    prefix         = "platform-${var.environment}"
    retention_days = var.environment == "prod" ? 90 : 7
  }
}

output "prefix" {
  value = terraform_data.conventions.output.prefix
}

output "retention_days" {
  value = terraform_data.conventions.output.retention_days
}
