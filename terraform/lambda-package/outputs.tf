output "filename" {
  description = "The path of the zip. Its name holds its hash."
  value       = local.package.filename
  depends_on  = [terraform_data.ready]
}

output "source_code_hash" {
  description = "The zip's SHA-256 in base64, as aws_lambda_function takes it."
  value       = local.package.source_code_hash
  depends_on  = [terraform_data.ready]
}

output "s3_bucket" {
  description = "The bucket that holds the zip, or null."
  value       = var.s3_bucket
  depends_on  = [terraform_data.ready]
}

output "s3_key" {
  description = "The zip's key in s3_bucket, or null."
  value       = var.s3_bucket == null ? null : local.s3_key
  depends_on  = [terraform_data.ready]
}
