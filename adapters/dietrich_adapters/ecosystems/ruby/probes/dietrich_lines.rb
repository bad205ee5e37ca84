# Records which lines of the changed files run. The rows are described in ../executed.py.
# It uses TracePoint, because Ruby lets only one party use Coverage, and that may be the project.
class DietrichLines
  # Tests may replace File, so keep references to the real methods.
  WRITE = IO.method(:write)
  READ = IO.method(:binread)
  SIZE = File.method(:size?)
  IDENTICAL = File.method(:identical?)

  def initialize(folder)
    @log = "#{folder}/ruby-#{Random.new_seed}"
    @paths = READ.call("#{folder}/ruby.request").split("\0")
    @contents = @paths.map { |path| READ.call(path) }
    @traces = []
    TracePoint.new(:script_compiled) { |point| compiled(point.instruction_sequence, point.eval_script) }.enable
    @paths.each_with_index { |path, number| note "unseen #{number}" if $LOADED_FEATURES.map(&:b).include?(path) }
    note "ready"
  end

  private

  def compiled(code, script)
    if script
      number = @contents.index(script.b) if code.first_lineno <= 1
      watch(code, number) if number && IDENTICAL.call(@paths[number], code.path)
    elsif (number = @paths.index { |path| IDENTICAL.call(path, code.path) })
      watch(code, number)
    else
      size = SIZE.call(code.path)
      @contents.each_with_index { |content, index| note "unseen #{index}" if content.bytesize == size && content == READ.call(code.path) }
    end
  rescue StandardError
    note "failed"
  end

  def watch(code, number)
    points = points_of(code).select { |_, event| %i[line call].include?(event) }.uniq
    return if points.empty?

    note points.map { |line, event| "has-#{event} #{number} #{line}" }.join("\n")
    %i[line call].each do |event|
      next if points.none? { |_, kind| kind == event }

      seen = {}
      @traces << TracePoint.new(event) { |point| seen[point.lineno] ||= note("#{event} #{number} #{point.lineno}") }
      @traces.last.enable(target: code)
    end
  end

  def points_of(code)
    points = code.trace_points
    code.each_child { |child| points += points_of(child) }
    points
  end

  # Each row is written at once, since the process may be killed.
  def note(row)
    WRITE.call(@log, "#{row}\n", mode: "a")
  rescue SystemCallError
    nil # The line is noted when it next runs.
  end
end

folder = ENV["DIETRICH_LINES"]
DietrichLines.new(folder) if File.exist?("#{folder}/ruby.request") && defined?(RubyVM) && RUBY_VERSION >= "2.7"
