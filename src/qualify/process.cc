#include "qualify/process.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <sstream>
#include <thread>

#include "core/os/file.h"
#include "core/os/process.h"
#include "core/reject.h"

namespace assay::qualify {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t kMostPrinted = std::uintmax_t{1} << 30;

std::optional<os::Exit> wait_for(const os::Child& child, double timeout_s,
                                 const std::function<bool()>& go_on) {
  using std::chrono::steady_clock;
  constexpr double kPollEveryS = 0.02;
  const auto start = steady_clock::now();
  while (true) {
    if (const auto end = child.wait(kPollEveryS)) return end;
    if (std::chrono::duration<double>(steady_clock::now() - start).count() > timeout_s || !go_on())
      return std::nullopt;
  }
}

// A helper, such as that of Python's multiprocessing, may end just after its program. That is
// allowed, and is timed.
bool wait_for_others(const os::Child& child, const std::function<void()>& note_time) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 50ms;
  while (child.has_left_others()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(1ms);
    note_time();
  }
  return true;
}

std::string read_all(const fs::path& file) {
  std::ostringstream text;
  text << std::ifstream(file, std::ios::binary).rdbuf();
  return std::move(text).str();
}

}  // namespace

Workspace::Workspace() : folder_(os::make_temporary_folder("assay_")) {
  if (folder_.empty())
    reject("Cannot make a temporary folder; set TMPDIR to one that can be written.");
  mark_ = fmt::format("ASSAY_RUN_{}_{}=", os::process_id(), folder_.filename().string());
}

Workspace::~Workspace() {
  os::kill_marked(mark_);
  remove_tree(folder_);
}

Ending Workspace::run(const Job& job, const std::function<void()>& poll, const Clock& clock) const {
  const os::Launch launch{job.arguments, job.folder, fmt::format("{}{}.", mark_, ++runs_),
                          job.capture ? folder_ / "stdout" : "", folder_ / "stderr"};
  const double start = clock ? clock() : 0;
  std::optional<os::Child> child;
  try {
    child.emplace(launch);
  } catch (const std::system_error& error) {
    return {Cause::crash,
            fmt::format("could not start {} in {}: {}", job.arguments[0], job.folder.string(),
                        error.code().message()),
            {}};
  }
  Ending ending;
  const auto printed_too_much = [&] {
    std::error_code absent;
    const std::uintmax_t size = fs::file_size(launch.output, absent);
    return !absent && size > kMostPrinted;
  };
  const std::optional<os::Exit> end = wait_for(*child, job.timeout_s, [&] {
    poll();
    return !printed_too_much();
  });
  const auto note_time = [&] { ending.seconds = clock ? clock() - start : 0; };
  note_time();
  const bool left_work = end && job.must_end_whole && !wait_for_others(*child, note_time);
  ending.processor_seconds = child->finish();
  if (left_work) os::kill_marked(launch.mark);
  if (printed_too_much())
    return {Cause::no_output, "printed over 1 GiB; to let it, give --ignore stdout", {}};
  if (!end) {
    os::kill_marked(mark_);
    return {Cause::timeout, fmt::format("ran past its limit of {:g} s", job.timeout_s), {}};
  }
  if (end->by_signal || end->code != 0) {
    const std::string last_words = tail_of(launch.errors, 300);
    ending.cause = Cause::crash;
    ending.complaint = end->by_signal ? fmt::format("was killed by signal {}", end->code)
                                      : fmt::format("exited with status {}", end->code);
    if (!last_words.empty()) ending.complaint += ": " + last_words;
  } else if (left_work) {
    ending.cause = Cause::background;
    ending.complaint =
        "left work running in the background, which cannot be timed; in sh, '&>' does that too";
  }
  if (job.capture) ending.output = read_all(launch.output);
  return ending;
}

void remove_tree(const fs::path& path) {
  std::error_code error;
  fs::remove_all(path, error);
  if (!error) return;
  const auto unlock = [&](const fs::path& folder) {
    if (fs::is_directory(fs::symlink_status(folder, error)))
      fs::permissions(folder, fs::perms::owner_all, fs::perm_options::add, error);
  };
  unlock(path);
  for (fs::recursive_directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    unlock(entry->path());
  }
  fs::remove_all(path, error);
}

std::string tail_of(const fs::path& file, Index most) {
  std::error_code error;
  const auto size = static_cast<Index>(fs::file_size(file, error));
  if (error) return {};
  std::ifstream stream(file, std::ios::binary);
  stream.seekg(std::max<Index>(size - most, 0));
  std::string line = size > most ? "..." : "";
  std::string word;
  if (size > most) stream >> word;  // it may start within a character
  while (stream >> word && std::ssize(line) < 2 * most) line += (line.empty() ? "" : " ") + word;
  return line;
}

}  // namespace assay::qualify
