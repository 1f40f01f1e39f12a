# An app whose restarts keep to the deployment's pace, behind a balancer that lists only
# the hosts which serve it. With a server running, and an agent on each host:
#
#   tend kv put port 8080
#   tend deploy app examples/balancer/app --selector role=web --var dir=/srv/example
#   tend deploy front examples/balancer/front --selector role=lb --var dir=/srv/example
#
#   tend kv put port 8081    # one host restarts first, and each leaves the balancer meanwhile
#   tend kv put port oops    # the first host does not come up, so no other restarts

variable "dir" {}

data "kv" "port" {
  key = "port"
}

resource "file" "config" {
  path    = "${var.dir}/${host.name}.conf"
  content = "${data.kv.port.value}\n"
}

# This stands in for a service.
resource "exec" "restart" {
  command      = ["cp", file.config.path, "${var.dir}/${host.name}.running"]
  refresh_only = true
  refresh_on   = [file.config]

  lifecycle {
    ready_when    = ["grep", "-qx", "[0-9]*", "${var.dir}/${host.name}.running"]
    ready_timeout = "2s"
  }
}
