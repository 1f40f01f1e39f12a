variable "dir" {}

resource "directory" "home" {
  path = var.dir
}

resource "file" "page" {
  for_each = ["index.html", "404.html", "robots.txt"]
  path     = "${var.dir}/${each.key}"
  content  = "Coming soon.\n"
}
