# Configuration files from a template. They are verified together, and however
# many of them change, the "service" is reloaded once.
#
#   tend apply examples/refresh
#   tend apply examples/refresh --var 'sites={blog=8081, shop=9000, wiki=9001}'
#   tend apply examples/refresh --var 'sites={blog=8081, shop=8081}'   # fails, and is undone

variable "sites" {
  description = "The port of each site."
  type        = map(number)
  default     = { blog = 8081, shop = 8082 }
}

resource "directory" "out" {
  path = "out"
}

resource "file" "site" {
  for_each = var.sites
  path     = "out/conf.d/${each.key}.conf"
  content  = templatefile("site.conf.tpl", { name = each.key, port = each.value, workers = host.cpus })
  mode     = "0644"

  lifecycle {
    on_remove = "revert"
    verify    = "! cat out/conf.d/*.conf | grep listen | sort | uniq -d | grep ."
  }
}

resource "exec" "reload" {
  command        = "echo reloaded $(ls conf.d) >> reloads.log"
  revert_command = "rm -f reloads.log"
  cwd            = directory.out.path
  refresh_only   = true
  refresh_on     = [file.site]
}

output "sites" {
  value = [for f in file.site : f.path]
}
