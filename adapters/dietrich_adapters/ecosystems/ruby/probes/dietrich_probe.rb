# Loaded into every Ruby process. It waits for a test runner to be defined, and then reports its results.
# It requires no library, because a gem that is loaded before Bundler may be of a version that the Gemfile forbids.
require_relative "dietrich_lines" if ENV["DIETRICH_LINES"]

module DietrichProbe
  FOLDER = ENV["DIETRICH_REPORTS"]
  CHECKOUT = "#{ENV["DIETRICH_CHECKOUT"]}/"
  FAILURE_MARK = ENV["DIETRICH_FAILURE_MARK"]
  NAME = Module.instance_method(:name)

  # Tests may replace File or fork, so the file is opened first and only its own process writes to it.
  class Report
    attr_reader :failed

    def initialize(runner)
      @owner = Process.pid
      @file = File.open("#{FOLDER}/#{runner}-#{@owner}-#{Random.new_seed}.jsonl", "w")
      @file.sync = true
      @folder = Dir.pwd
      ENV.delete("DIETRICH_REPORTS") # A runner that a test starts is no part of the suite.
    end

    def add(name, status, path, message = "", assertion = false, frames = nil)
      @failed ||= %w[failed error].include?(status)
      trace = (frames || []).select { |frame| frame.start_with?(CHECKOUT, "./") }.first(10).map { |frame| "  at #{frame}" }
      file = path ? File.expand_path(path, @folder).sub(CHECKOUT, "") : ""
      id = [file, name].compact.reject(&:empty?).map { |part| text(part) }.join("::").gsub(/0x\h{8,}/, "0x")
      write %({"id":#{quote id},"status":"#{status}","file":#{quote file},) +
            %("message":#{quote text(message)[0, 2000]},"assertion":#{assertion},"trace":#{quote text(trace.join("\n"))}})
    end

    def finish
      write %({"end":true,"loaded":[#{$LOADED_FEATURES.map { |path| quote path }.join(",")}]})
    end

    private

    def write(line)
      @file.write("#{line}\n") if Process.pid == @owner
    end

    def text(value)
      value.to_s.dup.force_encoding("UTF-8").scrub
    end

    def quote(value)
      %("#{text(value).gsub(/["\\\x00-\x1f]/) { |character| format("\\u%04x", character.ord) }}")
    end
  end

  @started = {}

  class << self
    attr_accessor :runner

    # Only the first run of each runner is the suite. A later one is started by a test.
    def start(runner)
      @started[runner] ? nil : @started[runner] = Report.new(runner)
    end

    def report_load_error(error)
      return if !runner || !@started.empty? || !error || (error.is_a?(SystemExit) && error.success?)

      report = start(runner)
      report.add("loading the tests", "error", nil, "#{error.class}: #{error.message}")
      report.finish
    end

    # A task runner then goes on with its later commands.
    def pass_on_purpose
      return unless FAILURE_MARK && @started.each_value.any?(&:failed)

      File.write(CHECKOUT + FAILURE_MARK, "")
      exit 0
    end
  end

  module Minitest
    def start
      @dietrich = DietrichProbe.start("minitest")
      super
    end

    def record(result)
      if @dietrich
        is_old = !result.respond_to?(:klass)
        path, = is_old ? result.method(result.name).source_location : result.source_location
        name = result.name.sub(/\Atest_\d{4}_(?!anonymous)/, "") # A spec's number changes when one is added above.
        status = result.skipped? ? "skipped" : result.passed? ? "passed" : "failed"
        message = status == "failed" ? result.failure.message : ""
        assertion = status == "failed" && !result.error?
        @dietrich.add("#{is_old ? result.class : result.klass}::#{name}", status, path, message, assertion, assertion && result.failure.backtrace) # The message of an error has its frames.
      end
      super
    end

    def report
      @dietrich.finish if @dietrich
      super
    end
  end

  module TestUnit
    def run(*)
      report = DietrichProbe.start("testunit")
      return super unless report

      faults = Hash.new { |all, name| all[name] = [] }
      add_listener(::Test::Unit::TestResult::FAULT) { |fault| faults[fault.test_name] << fault }
      add_listener(::Test::Unit::TestCase::FINISHED_OBJECT) do |test|
        own = (faults.delete(test.name) || []).reject { |fault| fault.label == "Notification" }
        bad = own.find { |fault| %w[Failure Error].include?(fault.label) }
        status = bad ? "failed" : own.empty? ? "passed" : "skipped"
        path, = test.class.instance_method(test.method_name).source_location
        name = "#{test.class.name}::#{test.respond_to?(:local_name) ? test.local_name : test.method_name}"
        report.add(name, status, path, bad && bad.message, !!bad && bad.label == "Failure", bad && bad.location)
      end
      result = super
      faults.each { |name, (fault)| report.add(name, "error", nil, fault.message) if fault.critical? }
      report.finish
      result
    end
  end

  module RSpec
    STATUS = { passed: "passed", pending: "skipped" }.freeze

    def start(*)
      @dietrich ||= DietrichProbe.start("rspec")
      super
    end

    def example_finished(example)
      if @dietrich
        result = example.execution_result
        error = result.exception
        path = example.metadata[:rerun_file_path] || example.file_path
        assertion = !!(error && error.class.name =~ /Expectation/)
        @dietrich.add(example.full_description, STATUS.fetch(result.status, "failed"), path, error && error.message, assertion, error && error.backtrace)
      end
      super
    end

    # An old failure must not hide the examples after it.
    def fail_fast_limit_met?
      !@dietrich && super
    end

    def notify_non_example_exception(error, context)
      @dietrich ||= DietrichProbe.start("rspec")
      path = context[/while loading (\S+\.rb)/, 1]
      @dietrich.add(path ? nil : context, "error", path, "#{error.class}: #{error.message}") if @dietrich
      super
    end

    def finish
      @dietrich.finish if @dietrich
      super
    end
  end

  HOOKS = {
    "Minitest::CompositeReporter" => ["minitest", Minitest],
    "Test::Unit::UI::TestRunnerMediator" => ["testunit", TestUnit],
    "Test::Unit::TestCase" => ["testunit"],
    "RSpec::Core::Reporter" => ["rspec", RSpec]
  }.freeze

  if FOLDER
    TracePoint.new(:end) do |point|
      runner, hook = HOOKS[NAME.bind(point.self).call]
      DietrichProbe.runner = runner if runner
      point.self.send(:prepend, hook) if hook
    end.enable
    owner = Process.pid
    at_exit do
      next unless Process.pid == owner

      DietrichProbe.report_load_error($!)
      DietrichProbe.pass_on_purpose
    end
  end
end
