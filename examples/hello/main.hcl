# Everything lands in out/ beside this file, so it needs no root.

variable "name" {
  type    = string
  default = "world"
}

resource "directory" "out" {
  path = "out"
}

resource "file" "greeting" {
  path    = "${directory.out.path}/greeting.txt"
  content = "Hello, ${var.name}, from ${host.name}.\n"
  mode    = "0644"
}

resource "symlink" "latest" {
  path   = "${directory.out.path}/latest"
  target = basename(file.greeting.path)
}

output "greeting" {
  value = file.greeting.path
}
