variable "name" {
  type = string
}

variable "root" {
  description = "The directory that holds the configuration."
  type        = string
}

variable "settings" {
  type = object({
    port  = number
    admin = optional(bool, false)
  })

  validation {
    condition     = var.settings.port >= 1024
    error_message = "The port of ${var.name} must be 1024 or above."
  }
}

resource "file" "config" {
  path    = "${var.root}/vhosts/${var.name}.conf"
  content = templatefile("vhost.conf.tpl", { name = var.name, settings = var.settings })

  lifecycle {
    on_remove = "revert"
  }
}

resource "random" "admin" {
  when = var.settings.admin
}

# Its content is sensitive, so it is made with mode 0600 and never shown.
resource "file" "password" {
  when    = var.settings.admin
  path    = "${var.root}/vhosts/${var.name}.password"
  content = "${random.admin.result}\n"

  lifecycle {
    on_remove = "revert"
  }
}

output "address" {
  value = "127.0.0.1:${var.settings.port}"
}
