#include "assay/qualify/commands.h"

#include <algorithm>
#include <fstream>
#include <set>

#include "core/memory.h"
#include "core/os/file.h"
#include "core/os/process.h"
#include "core/reject.h"
#include "qualify/manifest.h"
#include "qualify/shell.h"
#include "qualify/text_numbers.h"
#include "qualify/trees.h"

namespace assay::qualify {
namespace {

namespace fs = std::filesystem;

constexpr const char* kPrinted = "stdout";

bool is_ignored(const Commands& commands, const fs::path& name) {
  return std::ranges::any_of(commands.ignore, [&](const std::string& glob) {
    return os::lies_under_glob(glob, name) || os::matches_glob(glob, name.filename());
  });
}

// Any other file that git does not track may be something that a command writes, such as a log.
bool is_program_or_source(const fs::path& path) {
  static const std::set<fs::path> kSuffixes{".awk", ".bash", ".c",   ".cc", ".cpp", ".cu",  ".cuh",
                                            ".cxx", ".f90",  ".go",  ".h",  ".hpp", ".jar", ".java",
                                            ".jl",  ".js",   ".lua", ".m",  ".pl",  ".py",  ".R",
                                            ".rb",  ".rs",   ".sh",  ".so"};
  return kSuffixes.contains(path.extension()) || os::may_execute(path);
}

Array as_array(std::string_view text) {
  const auto bytes = std::as_bytes(std::span(text));
  return {ElementType::bytes, {}, {bytes.begin(), bytes.end()}};
}

Array read_bytes(const fs::path& file) {
  const auto size = static_cast<Index>(fs::file_size(file));
  require_memory(file.filename().string(), static_cast<double>(size), available_memory());
  Array array{ElementType::bytes, {}, std::vector<std::byte>(size)};
  if (!std::ifstream(file, std::ios::binary)
           .read(reinterpret_cast<char*>(array.bytes.data()), size))
    reject("Cannot read {}.", file.string());
  return array;
}

// A gate with a tolerance applies to the numbers in a text, and the rest must be equal.
void report_bytes(const std::string& name, Array bytes, const Gate& gate, Run& run) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.bytes.data()),
                              bytes.bytes.size());
  if (gate.kind == Gate::Kind::bitwise || text.find('\0') != std::string_view::npos)
    return run.output(name, std::move(bytes));
  const auto [words, numbers] = take_numbers(text);
  run.output(name, as_array(words));
  if (!numbers.empty()) run.output(name + " (numbers)", Array::of(numbers));
}

// Returns whether there were any.
bool report_files(const Commands& commands, const fs::path& out, const Gate& gate, Run& run) {
  bool any = false;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(out)) {
    const std::string name = entry.path().lexically_relative(out);
    if (!entry.is_regular_file() || is_ignored(commands, name)) continue;
    run.poll();
    auto arrays = commands.read_arrays ? commands.read_arrays(entry.path()) : std::nullopt;
    any = true;
    if (!arrays) {
      report_bytes(name, read_bytes(entry.path()), gate, run);
      continue;
    }
    for (auto& [part, array] : *arrays) {
      if (!is_ignored(commands, name + part)) run.output(name + part, std::move(array));
    }
  }
  return any;
}

// One command, and the folder in which it runs.
class CommandSide {
 public:
  CommandSide(const Commands& commands, bool is_baseline, const Workspace& workspace,
              const std::optional<Checkout>& checkout)
      : commands_(commands),
        workspace_(workspace),
        role_(is_baseline ? "baseline" : "candidate"),
        command_(is_baseline ? commands.baseline : commands.candidate),
        revision_(is_baseline ? commands.baseline_rev : commands.candidate_rev),
        original_(checkout),
        checkout_(checkout) {
    if (command_.find_first_not_of(" \t\n") == std::string::npos)
      reject("The {} command is empty.", role_);
    if (revision_.empty()) return;
    if (!checkout) reject("A revision needs a git checkout, and this folder is in none.");
    commit_ = checkout->resolve(revision_).value_or("");
    if (commit_.empty()) reject("The {} revision '{}' names no commit.", role_, revision_);
  }

  void build_apart(const std::function<void()>& poll) {
    // Paths of one length, since even that can move a program's stack and so its speed.
    const fs::path root = workspace_.folder() / role_.substr(0, 4);
    commit_.empty() ? original_->copy_working_tree(root) : original_->copy_commit(commit_, root);
    checkout_ = original_->at(root);
    folder_ = root / folder_.lexically_relative(original_->root());
    fs::create_directories(folder_);
    folder_ = fs::canonical(folder_);
    if (commit_.empty()) {
      for (const bool tracked : {true, false}) {
        for (const fs::path& name : checkout_->files(tracked)) copied_.insert(root / name);
      }
    }
    if (!commands_.build.empty())
      built_ = workspace_.run({os::in_shell(commands_.build), folder_, kBuildTimeoutS}, poll);
  }

  // The side. Files that may be the commands' own products are added to the plan's watched ones.
  Side describe(Plan& plan) const {
    std::set<fs::path> sources;
    std::set<fs::path> others;
    for (const bool tracked : {true, false}) {
      for (const fs::path& name : checkout_ ? checkout_->files(tracked) : std::vector<fs::path>())
        (tracked ? sources : others).insert(checkout_->root() / name);
    }
    for (const Index size : plan.sizes.empty() ? std::vector<Index>{0} : plan.sizes) {
      for (const fs::path& path : named_files(fill_in(command_, size, out()), folder_))
        others.insert(path);
    }
    others.insert(sources.begin(), sources.end());

    Side side{command_, [this, limit = plan.timeout_s, gate = plan.gate](Run& run) {
                this->run(run, limit, gate);
              }};
    for (const fs::path& path : others) {
      std::error_code dangling;
      if (!fs::is_regular_file(path, dangling) || !os::may_read(path) ||
          is_ignored(commands_, path.lexically_relative(folder_))) {
        continue;
      }
      (sources.contains(path) || is_program_or_source(path) ? side.files : plan.watched_files)
          .push_back(path);
    }
    if (!commit_.empty()) {
      side.flags = fmt::format("revision {} ({})", revision_, commit_);
    } else if (original_) {
      side.flags = "the working tree over " + original_->resolve("HEAD").value_or("no commit");
    }
    if (!commands_.build.empty()) side.flags += ", built by " + commands_.build;
    return side;
  }

  // The copy is about to go, so a file that came from the user's tree is recorded by its own path.
  void relocate(FileHash& file) const {
    if (!checkout_ || checkout_->root() == original_->root()) return;
    const fs::path name = fs::path(file.path).lexically_relative(checkout_->root());
    if (name.empty() || *name.begin() == "..") return;
    file.temporary = !copied_.contains(file.path);
    file.path = file.temporary ? name : original_->root() / name;
    file.stamp.clear();
  }

 private:
  [[nodiscard]] fs::path out() const { return workspace_.folder() / "out"; }

  void run(Run& run, double timeout_s, const Gate& gate) const {
    if (built_.cause != Cause::none)
      throw Failure(built_.cause, "could not be built: the build " + built_.complaint);
    const double start = run.now();
    remove_tree(out());
    fs::create_directory(out());
    const Ending ending = workspace_.run(
        {os::in_shell(fill_in(command_, run.size(), out())), folder_, timeout_s,
         !is_ignored(commands_, kPrinted), true},
        [&] { run.poll(); }, [&] { return run.now(); });
    if (ending.cause != Cause::none) throw Failure(ending.cause, ending.complaint);
    try {
      if (fs::exists(fs::symlink_status(out() / "fallback")))
        run.fell_back(tail_of(out() / "fallback", 300));
      if (run.gated() && !report_files(commands_, out(), gate, run) && !ending.output.empty())
        report_bytes(kPrinted, as_array(ending.output), gate, run);
    } catch (const std::exception& error) {
      throw Failure(Cause::no_output, fmt::format("left an unreadable output: {}", error.what()));
    }
    run.add_seconds(kProcessor, ending.processor_seconds);
    run.exclude_seconds(run.now() - start - ending.seconds);
  }

  const Commands& commands_;
  const Workspace& workspace_;
  std::string role_;
  std::string command_;
  std::string revision_;
  std::string commit_;
  std::optional<Checkout> original_;
  std::optional<Checkout> checkout_;  // the one in which it runs
  fs::path folder_ = fs::current_path();
  std::set<fs::path> copied_;
  Ending built_;
};

}  // namespace

Record compare(const Commands& commands, Plan settings, const Options& options) {
  const bool apart = !commands.baseline_rev.empty() || !commands.candidate_rev.empty();
  const bool sized = uses(commands.baseline, "{size}") || uses(commands.candidate, "{size}");
  if (sized && settings.sizes.empty()) reject("A command uses {{size}}, but no sizes are given.");
  if (!apart && !commands.build.empty())
    reject("A build needs a revision, since the checkout itself is never built in.");
  settings.baseline.run = settings.candidate.run = [](Run&) {};
  validate(settings);

  const Workspace workspace;
  const std::function<void()> poll = [&] {
    if (options.progress) options.progress(apart ? "copy and build" : "list files", 0);
  };
  const auto checkout = Checkout::find(fs::current_path(), workspace, poll);
  CommandSide baseline(commands, true, workspace, checkout);
  CommandSide candidate(commands, false, workspace, checkout);
  if (apart) {
    baseline.build_apart(poll);
    candidate.build_apart(poll);
  }
  settings.baseline = baseline.describe(settings);
  settings.candidate = candidate.describe(settings);
  for (const std::string& glob : commands.ignore)
    settings.candidate.flags +=
        fmt::format("{}ignoring {}", settings.candidate.flags.empty() ? "" : ", ", glob);
  settings.gate_every_run = true;
  settings.min_sample_s = 0;

  const auto finish = [&](Record record) {
    for (FileHash& file : record.manifest.files) {
      baseline.relocate(file);
      candidate.relocate(file);
    }
    record.manifest.digest = digest_of(record.manifest);
    for (Case& result : record.cases) {
      if (result.reason.find("first run to") != std::string::npos &&
          result.reason.find("'stdout") != std::string::npos)
        result.reason += " If what it prints may vary, give --ignore stdout.";
    }
    if (!sized && !settings.sizes.empty())
      record.warnings.emplace_back("Neither command uses {size}, so every size ran the same work.");
    return record;
  };
  Options own = options;
  if (options.on_interrupt)
    own.on_interrupt = [&](const Record& record) { options.on_interrupt(finish(record)); };
  return finish(compare(settings, own));
}

}  // namespace assay::qualify
