# frozen_string_literal: true

require_relative 'link'
require_relative 'outcome'
require_relative 'site'
require_relative 'transaction'

module Tend
  # Requests that came together. Those whose provider reads everything at once, as
  # apt's does, share a transaction. Each other has its own, and so fails alone.
  class Batch
    FAULTS = [StandardError, ScriptError, SystemStackError].freeze

    def initialize(link, site)
      @link = link
      @site = site
    end

    def serve(requests)
      requests.group_by { |request| request.values_at('noop', 'list') }.each do |(noop, list), alike|
        @site.afresh(noop, keep_facts: list) do
          alike.group_by { |request| request['type'] }.each_value do |group|
            left = group.size > 1 && !list && shareable?(group.first) ? together(group) : group
            left.each { |request| alone(request) }
          end
        end
      end
    end

    private

    def shareable?(request)
      type = @site.native(request)
      return false if type.nil? || type.method_defined?(:generate) || type.method_defined?(:eval_generate)

      type.providers.any? { |name| type.provider(name).respond_to?(:prefetch) }
    rescue *FAULTS
      false
    end

    # Returns the requests that it has not answered, which a neighbour may be to blame for.
    def together(requests)
      pending = build_all(requests)
      left = requests.dup
      transaction = Transaction.new(@site, catalog_of(pending.keys), requests.first['noop'])
      transaction.each do |resource|
        request = pending.fetch(resource)
        left.delete(request) if take_turn(transaction, resource, request)
      end
      left
    rescue *FAULTS
      left || requests
    end

    def build_all(requests)
      requests.each_with_object({}.compare_by_identity) do |request, built|
        built[build(request)] = request
      rescue *FAULTS
        next # it is told why when it is tried alone
      end
    end

    def take_turn(transaction, resource, request)
      return true unless @link.begin?(request)

      Messages.take
      outcome = Outcome.new(request)
      status = transaction.evaluate(resource, outcome, refresh: request['refresh'])
      return false if status.skipped

      @link.answer(request, outcome.close(status.failed || status.failed_to_restart))
      true
    end

    def alone(request)
      return unless @link.begin?(request)

      Messages.take
      outcome = Outcome.new(request)
      begin
        failed = with_catalog(request) { |catalog, subject| converge(catalog, subject, request, outcome) }
      rescue *FAULTS => e
        Messages.add(e)
        failed = true
      end
      @link.answer(request, outcome.close(failed))
    end

    def with_catalog(request, &work)
      return @site.compile(request, &work) unless @site.native(request)

      resource = build(request)
      work.call(catalog_of([resource]), resource)
    end

    def converge(catalog, subject, request, outcome)
      if request['list']
        catalog.resources.each { |resource| outcome.list(resource) }
        return false
      end
      refreshed = request['refresh'] ? [subject, *catalog.downstream_from_vertex(subject).keys] : []
      outcome.about(subject, catalog)
      transaction = Transaction.new(@site, catalog, request['noop'])
      transaction.each do |resource|
        next if request['spare']&.include?(outcome.name_of(resource))

        transaction.evaluate(resource, outcome, refresh: refreshed.include?(resource))
      end
      transaction.failed?
    end

    def build(request)
      type = @site.native(request)
      params = request['params'].transform_keys(&:to_sym)
      if request['sensitive']
        secrets = params.keys.select { |name| type.validproperty?(name) && name != :ensure }
        params[:sensitive_parameters] = type.name == :exec ? secrets + [:command] : secrets
      end
      type.new(params.merge(title: request['title']))
    end

    def catalog_of(resources)
      catalog = Puppet::Resource::Catalog.new(nil, Puppet.lookup(:current_environment))
      catalog.add_resource(*resources)
      # Finalizing adds the built-in schedules, at several times the cost of a check.
      resources.any? { |resource| resource[:schedule] } ? catalog.finalize : resources.each(&:finish)
      catalog
    end
  end
end
