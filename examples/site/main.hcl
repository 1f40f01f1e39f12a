# A site of several modules, driven by a data file. Start an agent, then edit
# sites.yaml: only what the edit reaches is evaluated and written again.
#
#   tend run examples/site

data "file" "sites" {
  path = "sites.yaml"
}

locals {
  sites = yamldecode(data.file.sites.content)
}

resource "directory" "out" {
  path = "out"
}

module "vhost" {
  source   = "./modules/vhost"
  for_each = local.sites

  name     = each.key
  root     = directory.out.path
  settings = each.value
}

module "balancer" {
  source = "./modules/balancer"

  root     = directory.out.path
  backends = { for name, vhost in module.vhost : name => vhost.address }
}

resource "exec" "reload" {
  command        = "echo reloaded >> reloads.log"
  revert_command = "rm -f reloads.log"
  cwd            = directory.out.path
  refresh_only   = true
  refresh_on     = [module.vhost, module.balancer]
}

output "backends" {
  value = module.balancer.backends
}
