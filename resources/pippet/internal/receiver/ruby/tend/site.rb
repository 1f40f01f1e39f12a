# frozen_string_literal: true

require 'puppet/provider/parsedfile'

module Tend
  # The modules, facts and caches of this Puppet. No batch gets what an earlier one read.
  class Site
    # Values reach the compiler as variables, so that none is ever parsed as code.
    MANIFEST = 'create_resources($tend_type, $tend_resources)'
    PLUGINS = '*/lib/{puppet/type,puppet/provider,puppet/util,puppet_x}/**/*.rb'

    def initialize
      Puppet[:code] = MANIFEST
      @noop = Puppet[:noop]
      @configured = Puppet.lookup(:current_environment)
      @plugins = plugins
    end

    # Ruby cannot unload a type or a provider, so then only a new process will do.
    def plugins_changed?
      plugins != @plugins
    end

    # Whether Puppet's own configuration or code says to leave a resource alone.
    def held?(resource)
      own = resource.parameters[:noop]
      own ? own.value.to_s == 'true' : @noop
    end

    # Runs checks or changes. A change uses the facts that it was checked with.
    def afresh(noop, keep_facts:, &work)
      Puppet[:noop] = noop || @noop
      @facts = nil if noop && !keep_facts
      @environment = nil
      @native = Hash.new { |known, name| known[name] = find_native(name) }
      @loaders ||= Puppet::Pops::Loaders.new(@configured)
      Puppet.override(current_environment: @configured, loaders: @loaders, &work)
    end

    # Returns the type that is written in Ruby, if the request is for one.
    def native(request)
      @native[request['type']]
    end

    # Yields the catalog of a class or a defined type, and the resource that contains the rest.
    def compile(request)
      @environment ||= @configured.override_with({})
      Puppet.override(current_environment: @environment, loaders: Puppet::Pops::Loaders.new(@environment)) do
        compiled = Puppet::Parser::Compiler.compile(node_for(request))
        Puppet::Pops::Evaluator::DeferredResolver.resolve_and_replace(facts, compiled, @environment)
        catalog = compiled.to_ral
        catalog.finalize
        yield catalog, catalog.resource(request['type'], request['title'].delete_prefix('::')) ||
          catalog.resource(request['type'], request['title'])
      end
    end

    # Drops what a transaction leaves behind: its state, and the files that it parsed.
    def forget(catalog)
      Puppet::Util::Storage.clear
      catalog.resources.map { |resource| resource.provider.class }.uniq.each do |provider|
        provider.clear if provider <= Puppet::Provider::ParsedFile
      end
    end

    private

    def plugins
      @configured.full_modulepath.flat_map do |dir|
        stamps = Dir.glob(PLUGINS, base: dir).map { |name| [name, stamp(File.join(dir, name))] }
        stamps << Dir.glob('*/lib', base: dir)
      end
    end

    def stamp(path)
      File.ctime(path)
    rescue SystemCallError
      nil
    end

    def find_native(name)
      return if name == 'class'

      type = Puppet::Type.type(name)
      type&.defaultprovider = nil # a better one may have been installed
      type
    end

    def facts
      @facts ||= begin
        Facter.flush
        Puppet::Node::Facts.indirection.find(Puppet[:node_name_value], environment: @environment)
      end
    end

    def node_for(request)
      resources = { request['title'] => arguments(definition(request), request['params']) }
      node = Puppet::Node.new(Puppet[:node_name_value], environment: @environment)
      node.fact_merge(Puppet::Node::Facts.new(facts.name, facts.values.dup)) # compiling freezes them
      node.merge('tend_type' => request['type'], 'tend_resources' => resources)
      node.trusted_data = Puppet::Context::TrustedInformation.local(node).to_h
      node.add_server_facts({})
      node
    end

    def definition(request)
      known = @environment.known_resource_types
      kind, name = request['type'] == 'class' ? ['class', request['title']] : ['resource type', request['type']]
      found = kind == 'class' ? known.find_hostclass(name) : known.find_definition(name)
      found or raise Puppet::Error, "Puppet has no #{kind} '#{name}' in #{@environment.full_modulepath.join(':')}"
    end

    # Wraps each value whose parameter takes it only as a Sensitive.
    def arguments(definition, params)
      params.to_h do |name, value|
        type = definition.argument_types[name]
        wrapped = Puppet::Pops::Types::PSensitiveType::Sensitive.new(value)
        [name, type && !type.instance?(value) && type.instance?(wrapped) ? wrapped : value]
      end
    end
  end
end
