resource "terraform_data" "this" {
  input = "take-3"
}

output "take" {
  value = terraform_data.this.output
}
