tend {
  name = "web"
}

data "file" "port" {
  path = "port"
}

resource "directory" "conf" {
  path = "out/conf.d"
}

resource "file" "site" {
  for_each = ["blog", "docs", "shop"]
  path     = "out/conf.d/${each.key}.conf"
  content  = <<-EOT
    server {
      server_name ${each.key}.example;
      listen ${trimspace(data.file.port.content)};
    }
  EOT
}

resource "file" "certificate" {
  path    = "out/conf.d/tls.pem"
  content = sensitive("a private key")
}

resource "exec" "reload" {
  command      = "true"
  refresh_only = true
  refresh_on   = [file.site, file.certificate]
}

resource "exec" "migrate" {
  command = "echo 'the database is read-only' >&2; exit 1"
}

resource "exec" "warm_cache" {
  command    = "true"
  depends_on = [exec.migrate, exec.reload]
}

resource "file" "motd" {
  path    = "out/motd"
  content = "Managed by tend.\n"

  lifecycle {
    noop = true
  }
}
