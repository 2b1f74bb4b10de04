locals {
  request = {
    # Lets a later firstgo serve this copy of the module.
    protocol     = "1"
    source_path  = jsonencode(var.source_path)
    runtime      = var.runtime
    architecture = var.architecture
    handler      = var.handler
    output_dir   = var.output_dir
  }

  package = data.external.package.result
  s3_key  = join("/", compact([trim(var.s3_prefix, "/"), "sha256-${local.package.sha256}.zip"]))
}

# The zip is built during the plan, so the plan holds the hash of real bytes.
data "external" "package" {
  program = [var.firstgo, "lambda-package", "plan"]
  query   = local.request
}

# Apply may run on another machine. This rebuilds a missing zip, fails if its
# hash is not the planned one, and uploads it. Every output waits for it.
resource "terraform_data" "ready" {
  triggers_replace = {
    filename = local.package.filename
    s3       = var.s3_bucket == null ? null : "${var.s3_bucket}/${local.s3_key}"
    run      = var.check_on_every_apply ? timestamp() : null
  }

  provisioner "local-exec" {
    quiet       = true
    interpreter = [var.firstgo, "lambda-package", "apply"]
    command = jsonencode(merge(local.request, {
      sha256 = local.package.sha256
      s3 = var.s3_bucket == null ? null : {
        bucket       = var.s3_bucket
        key          = local.s3_key
        bucket_owner = var.s3_bucket_owner
        kms_key_id   = var.s3_kms_key_id
        region       = var.s3_region
        profile      = var.s3_profile
        role_arn     = var.s3_role_arn
      }
    }))
  }
}

# The external provider drops what a program that succeeds writes to stderr.
check "package" {
  assert {
    condition     = local.package.warnings == ""
    error_message = local.package.warnings
  }
}
