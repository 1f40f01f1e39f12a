# frozen_string_literal: true

require 'set'

module Tend
  # The answer to one request, as text that is valid, bounded and free of its secrets.
  class Outcome
    LONGEST = 1500
    MOST_LINES = 30
    SHORTEST_SECRET = 4

    attr_reader :changes, :error, :warnings

    def initialize(request)
      @changes = []
      @warnings = []
      @secrets = request['sensitive'] ? pattern_of(request['params'].reject { |name, _| name == 'ensure' }) : nil
    end

    # Says which resource was asked for, so that the others can be told from it.
    def about(subject, catalog)
      @subject = subject
      @declared = catalog.resources.to_set(&:ref)
      @files = catalog.resources.select { |resource| resource.type == :file }.to_set { |file| file[:path] }
    end

    def name_of(resource)
      "#{resource.type}:#{utf8(resource.type == :file ? resource[:path] : resource.name)}"
    end

    # Names a resource, and the files that it writes to.
    def list(resource)
      fills = resource.type == :file ? resource[:source] && resource.recurse? : resource.type == :vcsrepo
      @changes << { name: name_of(resource), property: fills ? 'tree' : '' }
      return if resource.type == :file

      (resource.type == :exec ? %i[creates] : %i[path target creates]).each do |name|
        Array(resource.parameters[name]&.value).grep(%r{\A/}) do |path|
          @changes << { name: "file:#{utf8(path)}", property: fills ? 'tree' : '' }
        end
      end
    end

    def add(resource, event, held)
      return unless event.property && %w[noop success].include?(event.status)

      if held
        @warnings << text("#{resource.ref}: #{event.property} is out of sync, and Puppet's noop keeps it so")
      else
        record(resource, event.property, *shown(resource, event))
      end
    end

    def add_refresh(resource)
      record(resource, 'refresh', '', resource.type == :exec ? 'run' : 'restart')
    end

    def close(failed)
      logged = Messages.take
      @warnings.concat(logged.select { |log| log.level == :warning }.map { |log| line(log) }) unless failed
      @warnings = @warnings.uniq.first(MOST_LINES)
      @error = explain(logged) if failed
      self
    end

    private

    def record(resource, property, before, after)
      change = { property: property, before: text(before), after: text(after) }
      if @subject && !resource.equal?(@subject)
        change.update(resource: text(resource.ref), name: name_of(resource), generated: !@declared.include?(resource.ref))
        change[:root] = utf8(root_of(resource[:path])) if resource.type == :file
      end
      @changes << change
    end

    def root_of(path)
      path = File.dirname(path) until @files.include?(path) || path == File.dirname(path)
      path
    end

    def shown(resource, event)
      return ['', command_of(resource)] if resource.type == :exec && event.property == 'returns'

      [event.previous_value, event.desired_value].map do |value|
        value.is_a?(Array) && value.size == 1 ? value.first : value
      end
    end

    def command_of(exec)
      exec.parameter(:command).sensitive ? '[redacted]' : Array(exec[:command]).join(' ')
    end

    def explain(logged)
      lines = logged.select { |log| telling?(log) }.last(MOST_LINES).map { |log| line(log) }.uniq
      lines.empty? ? 'Puppet failed and gave no reason' : lines.join("\n")
    end

    # A failed command's output is logged as notices of its `returns`. Facter's
    # complaints are about the host, and fail no resource.
    def telling?(log)
      return false if log.source == 'Facter' || log.message.end_with?('(noop)')

      %i[err alert emerg crit].include?(log.level) || log.source.end_with?('/returns')
    end

    def line(log)
      text(log.source == 'Puppet' ? log.message : "#{log.source.delete_prefix('/')}: #{log.message}")
    end

    def text(value)
      whole = utf8(value)
      whole = whole.gsub(@secrets, '(sensitive)') if @secrets
      whole.size > LONGEST ? "#{whole[0, LONGEST]}..." : whole
    end

    def utf8(value)
      value.to_s.dup.force_encoding('UTF-8').scrub
    end

    # Any value may be the secret, and a message may quote it whole, escaped or by the line.
    def pattern_of(params)
      forms = leaves(params).flat_map { |value| [value, value.inspect[1..-2], *value.lines.map(&:strip)] }
      Regexp.union(forms.select { |form| form.size >= SHORTEST_SECRET }.uniq.sort_by { |form| -form.size })
    end

    def leaves(value)
      case value
      when Hash then leaves(value.values)
      when Array then value.flat_map { |element| leaves(element) }
      when String, Numeric then [value.to_s]
      else []
      end
    end
  end
end
