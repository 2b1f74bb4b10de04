variable "source_path" {
  description = "What to package: a path, a map, or a list of both, as in terraform-aws-lambda."
  type        = any
  nullable    = false
}

variable "runtime" {
  description = "The Lambda runtime, such as python3.13. It decides which dependencies are installed."
  type        = string
  default     = ""
  nullable    = false
}

variable "architecture" {
  description = "x86_64 or arm64. Dependencies are installed for it, whatever this machine is."
  type        = string
  default     = "x86_64"
  nullable    = false

  validation {
    condition     = contains(["x86_64", "arm64"], var.architecture)
    error_message = "The architecture must be x86_64 or arm64."
  }
}

variable "handler" {
  description = "The function's handler. If given with runtime, the plan warns when its file is not in the zip."
  type        = string
  default     = ""
  nullable    = false
}

variable "output_dir" {
  description = "The folder for the zip; .firstgo/packages if empty. Keep it relative, so that filename is the same on every machine."
  type        = string
  default     = ""
  nullable    = false
}

variable "check_on_every_apply" {
  description = "Make sure of the zip at every apply, and not only after it has changed. No plan is then empty."
  type        = bool
  default     = false
  nullable    = false
}

variable "firstgo" {
  description = "The firstgo program: a name on PATH, or a path."
  type        = string
  default     = "firstgo"
  nullable    = false
}

variable "s3_bucket" {
  description = "If set, apply uploads the zip to this bucket, under its hash."
  type        = string
  default     = null
}

variable "s3_prefix" {
  description = "The folder of the key."
  type        = string
  default     = ""
  nullable    = false
}

variable "s3_bucket_owner" {
  description = "The account that must own the bucket. By default, that of the credentials."
  type        = string
  default     = null
}

variable "s3_kms_key_id" {
  description = "The KMS key to encrypt with. By default, the bucket's own setting applies."
  type        = string
  default     = null
}

variable "s3_region" {
  description = "The bucket's region. The upload reads the environment, and not the aws provider's settings."
  type        = string
  default     = null
}

variable "s3_profile" {
  description = "The AWS profile to upload with."
  type        = string
  default     = null
}

variable "s3_role_arn" {
  description = "A role to assume for the upload."
  type        = string
  default     = null
}
