variable "root" {
  description = "The directory that holds the configuration."
  type        = string
}

variable "backends" {
  description = "The address of each site."
  type        = map(string)
}

resource "file" "config" {
  path    = "${var.root}/balancer.conf"
  content = join("", [for name, address in var.backends : "route /${name} ${address};\n"])
}

output "backends" {
  value = var.backends
}
