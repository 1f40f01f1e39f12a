# frozen_string_literal: true

module Tend
  # The connection to tend, out of reach of whatever a provider prints.
  class Link
    def initialize(fifo)
      @input = File.open(fifo, File::RDONLY | File::NONBLOCK, encoding: 'UTF-8') # tend may be gone already
      @output = $stdout.dup
      @output.sync = true
      $stdout.reopen($stderr)
      @output.puts # ends a line that a plugin may have begun
    end

    def hear
      line = @input.gets
      line && JSON.parse(line, max_nesting: false)
    end

    def say(message)
      @output.write("#{JSON.generate(message)}\n")
    end

    # Announces a request's turn. A change waits for leave, as tend may have given it up.
    def begin?(request)
      say(id: request['id'], begun: true)
      request['noop'] || hear
    end

    # Sends the changes in slices, since tend limits the length of a line.
    def answer(request, outcome)
      outcome.changes.each_slice(50) { |slice| say(id: request['id'], changes: slice) }
      say(id: request['id'], done: true, error: outcome.error, warnings: outcome.warnings)
    end
  end

  # What Puppet has logged.
  module Messages
    LOGGED = []

    def self.capture
      Puppet::Util::Log.newdesttype(:tend) do
        def handle(message)
          LOGGED << message
        end
      end
      Puppet::Util::Log.close_all
      Puppet::Util::Log.newdestination(:tend)
      Puppet::Util::Log.level = :notice
    end

    # Logs an exception in place of the part of it that the compiler has logged.
    def self.add(error)
      LOGGED.reject! { |log| log.level == :err && error.message.start_with?(log.message) }
      Puppet.err(error.message)
    end

    def self.take
      LOGGED.slice!(0..)
    end
  end
end
