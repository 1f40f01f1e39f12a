tend {
  name = "hosting"
}

variable "sites" {
  default = 1000
}

resource "directory" "root" {
  path = "out"
}

module "site" {
  source     = "./site"
  count      = var.sites
  dir        = "${directory.root.path}/site${count.index}"
  depends_on = [directory.root]
}

resource "file" "mailbox" {
  count   = 4 * var.sites
  path    = "out/mail/${count.index}"
  content = "quota = 1G\n"
}

resource "file" "zone" {
  for_each = [for i in range(var.sites) : "site${i}.example"]
  path     = "out/zones/${each.key}"
  content  = "www IN CNAME ${each.key}.\n"

  lifecycle {
    precondition {
      condition     = !contains(["site7.example", "site404.example"], each.key)
      error_message = "The domain has expired."
    }
  }
}

resource "file" "key" {
  count   = var.sites
  path    = "out/keys/${count.index}"
  content = "key\n"
}

resource "exec" "reload_web" {
  command      = "true"
  refresh_only = true
  refresh_on   = [module.site, file.key]
}

resource "exec" "reload_mail" {
  command      = "true"
  refresh_only = true
  refresh_on   = [file.mailbox, file.key]
}

resource "exec" "reload_dns" {
  command      = "true"
  refresh_only = true
  refresh_on   = [file.zone]
}
