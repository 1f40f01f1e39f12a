# frozen_string_literal: true

require 'json'
require 'puppet/application'
require_relative '../../tend/batch'

# `puppet tend FIFO` reads batches of requests from FIFO, one a line, and answers
# on standard output. protocol.go describes the messages.
class Puppet::Application::Tend < Puppet::Application
  # As in `puppet apply`, a puppet:/// source is a module's file, and no server's.
  def app_defaults
    super.merge(default_file_terminus: :file_server)
  end

  def setup
    Puppet::Util::Log.newdestination(:console)
  end

  def main
    link = ::Tend::Link.new(command_line.args.first)
    restore_libdir
    site = ::Tend::Site.new
    ::Tend::Messages.capture
    link.say(ready: true)
    while (requests = link.hear)
      return link.say(stale: true) if site.plugins_changed?

      ::Tend::Batch.new(link, site).serve(requests)
    end
  end

  private

  # This code came by --libdir, since the official packages' wrapper clears RUBYLIB. Puppet's
  # own has the synced plugins. tend removes ours now, and whoever made a directory of
  # that name could have code loaded.
  def restore_libdir
    own = Puppet[:libdir]
    Puppet.settings.patch_value(:libdir, nil, :cli)
    $LOAD_PATH.map! { |dir| dir == own ? Puppet[:libdir] : dir }
  end
end
