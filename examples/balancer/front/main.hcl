# The balancer of ../app.

variable "dir" {}

data "hosts" "app" {
  serving = "app"
}

resource "file" "upstreams" {
  path    = "${var.dir}/upstreams.conf"
  content = join("", [for name in data.hosts.app.names : "server ${name};\n"])
}
