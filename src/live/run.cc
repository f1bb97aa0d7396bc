// The threads of a live run. Only the receiver and the keeper run at the usual priority.

#include <future>
#include <thread>

#include "core/atomic_file.h"
#include "core/memory.h"
#include "core/os/desktop.h"
#include "core/os/file.h"
#include "core/reject.h"
#include "core/text.h"
#include "io/outputs/outputs.h"
#include "jobs/scan_job.h"
#include "live/assembler.h"
#include "live/finisher.h"
#include "live/keeper.h"
#include "live/running_image.h"
#include "live/viewer/server.h"
#include "ssb/validate.h"
#include "stem/calibration/given.h"

namespace assay::live {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr int kNiceOfPreviews = 8;
constexpr int kNiceOfFinishing = 15;

constexpr double kShareForFrames = 0.4;
constexpr double kShareForFinishing = 0.3;
constexpr double kShareForPreviews = 0.15;  // and as much for the page

// Refuses what would make every scan fail, for any detector.
void check_job(const LiveJob& job, const std::optional<Address>& address) {
  if (job.scans && *job.scans < 1) reject("The number of scans cannot be {}.", *job.scans);
  if (!address) {
    if (!fs::is_directory(job.source))
      reject("{} is neither a folder nor an address such as dectris://HOST:PORT.", job.source);
    if (job.keep_frames == true)
      reject("Only a stream's frames can be kept; those in a folder are files already.");
    return;
  }
  const io::LoadOptions& loading = job.recipe.loading;
  if (!job.recipe.dataset.empty() || loading.skip_frames != 0 || loading.detector_shape ||
      !loading.element_type.empty())
    reject("A stream describes itself, so it takes no options for reading files.");
  FramesInfo usual;
  const ssb::Settings& settings = job.recipe.job.settings;
  const Shape scan = settings.scan_shape.value_or(Shape{4096, 4096});
  const Shape detector = std::max({settings.mask.shape, settings.vacuum_probe.shape, Shape{}},
                                  [](Shape a, Shape b) { return a.size() < b.size(); });
  usual.set_dimensions(std::array{scan.rows, scan.columns, detector.rows > 0 ? detector.rows : 1024,
                                  detector.rows > 0 ? detector.columns : 1024});
  if (scan.size() > kMaxScanFrames)
    reject("A live scan has at most {} frames, not {}.", kMaxScanFrames, scan.size());
  if (address->kind == Address::Kind::dectris) usual.voltage_kV = 200;  // which it may send
  const jobs::SsbJob whole = jobs::complete(job.recipe.job, usual);
  ssb::check_search(whole.search, stem::given_calibration(usual, whole.settings));
  ssb::check_image(whole.image);
}

// After every scan that is there already, with or without a result.
Index next_scan_number(const fs::path& results) {
  constexpr std::string_view kPrefix = "scan_";
  Index highest = 0;
  for (const fs::path& folder : {results, frames_folder(results)}) {
    std::error_code absent;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
      const std::string name = entry.path().filename().string();
      if (!name.starts_with(kPrefix)) continue;
      const std::size_t end = name.find_first_not_of("0123456789", kPrefix.size());
      highest = std::max<Index>(
          highest,
          parse_number<int>(name.substr(kPrefix.size(), end - kPrefix.size())).value_or(0));
    }
  }
  return highest + 1;
}

Recipe with_share(Recipe recipe, double share) {
  Execution& execution = recipe.job.settings.execution;
  execution.progress = {};
  execution.memory_bytes =
      std::llround(std::ceil(share * static_cast<double>(execution.memory_bytes)));
  recipe.loading.memory_bytes = execution.memory_bytes;
  return recipe;
}

class LiveRun {
 public:
  LiveRun(const LiveJob& job, std::optional<Address> address)
      : job_(job),
        address_(std::move(address)),
        finisher_(job, with_share(job.recipe, address_ ? kShareForFinishing : 1), board_, shelf_) {
    io::require_folder_name(job.folder);
    std::error_code failure;
    fs::create_directories(job.folder, failure);
    if (failure) reject("Cannot make the folder {}: {}.", job.folder.string(), failure.message());
    { const AtomicFile trial(job.folder / "scan.h5"); }
    if (!lock_.lock_folder(job.folder))
      reject("Another assay live is saving to {}.", job.folder.string());
    if (job.page)
      server_.emplace(*job.page, shelf_, with_share(job.recipe, kShareForPreviews), fs::path(),
                      &board_, job.source);
  }

  // Even if the caller has failed, what has come is kept.
  ~LiveRun() { stops_receiving_ = true; }
  LiveRun(const LiveRun&) = delete;
  LiveRun& operator=(const LiveRun&) = delete;

  void supervise(const Observer& observer,
                 const std::function<void(const Finished&)>& on_finished) {
    if (server_) observer.on_page(server_->address());
    if (address_) {
      start([this] { receive(); });
      start([this] { keep(); });
      if (server_) start([this] { preview(); });
    }
    start([this] { finish(); });
    for (bool last = false; !last; std::this_thread::sleep_for(10ms)) {
      last = is_over_;
      for (const std::string& note : board_.unprinted.exchange({})) observer.on_note(note);
      for (const Finished& finished : finished_.exchange({})) on_finished(finished);
      if (observer.wants_to_stop() && !stops_receiving_.exchange(true) &&
          !board_.unfinished.get().empty())
        observer.on_note("Keeping and imaging what has come. Interrupt again to give that up.");
    }
    for (std::future<void>& thread : threads_) thread.get();
  }

 private:
  // A thread that fails ends the run, once the others have saved what they can.
  void start(std::function<void()> work) {
    threads_.push_back(std::async(std::launch::async, [this, work = std::move(work)] {
      try {
        work();
      } catch (...) {
        stops_receiving_ = true;
        throw;
      }
    }));
  }

  void receive() {
    Assembler assembler(job_, address_.value().kind, next_scan_number(job_.folder), board_);
    const std::shared_ptr<void> at_the_end(nullptr, [&](void*) {
      assembler.close_all();
      has_received_all_ = true;
    });
    Connection connection(address_.value());
    board_.announce(fmt::format("Waiting for {}.", job_.source));
    while (!stops_receiving_ && !assembler.has_all_scans()) {
      if (board_.memory_is_full) {
        std::this_thread::sleep_for(5ms);
      } else {
        assembler.close_what_is_due(!connection.receive(assembler));
      }
    }
  }

  void keep() {
    const auto memory =
        static_cast<double>(usable_memory(job_.recipe.job.settings.execution.memory_bytes));
    const std::shared_ptr<void> at_the_end(nullptr, [&](void*) { has_keeper_ = false; });
    Keeper keeper(job_.folder, std::llround(kShareForFrames * memory), board_);
    while (!is_over_) {
      if (!keeper.work()) std::this_thread::sleep_for(10ms);
    }
  }

  void preview() {
    os::lower_thread_priority(kNiceOfPreviews);
    RunningImage image(with_share(job_.recipe, kShareForPreviews).job, board_,
                       [this] { return is_over_ || stops_receiving_; });
    while (!is_over_ && !stops_receiving_) {
      if (!image.work()) std::this_thread::sleep_for(5ms);
    }
  }

  void finish() {
    os::lower_thread_priority(kNiceOfFinishing);
    const std::shared_ptr<void> at_the_end(nullptr, [&](void*) { is_over_ = true; });
    FolderWatch watch(job_.source, job_.recipe);
    for (Index count = 0; !is_over_;) {
      const bool nothing_will_come =
          address_ ? has_received_all_ && (board_.unfinished.get().empty() || !has_keeper_)
                   : stops_receiving_ || count == job_.scans;
      if (nothing_will_come) return;
      if (auto done =
              address_ ? finisher_.finish_next_recording() : finisher_.finish_next_file(watch)) {
        ++count;
        if (!done->outcome)
          board_.remember(fmt::format("{}: {}", done->output.stem().string(), done->error));
        finished_.with([&](auto& list) { list.push_back(std::move(*done)); });
      } else {
        std::this_thread::sleep_for(address_ ? 10ms : 300ms);
      }
    }
  }

  const LiveJob& job_;
  std::optional<Address> address_;
  Board board_;
  Shelf shelf_;
  Finisher finisher_;
  os::File lock_;
  std::optional<Server> server_;
  Guarded<std::vector<Finished>> finished_;
  std::atomic<bool> stops_receiving_ = false;
  std::atomic<bool> has_received_all_ = false;
  std::atomic<bool> has_keeper_ = true;
  std::atomic<bool> is_over_ = false;
  std::vector<std::future<void>> threads_;  // last, so that they end first
};

}  // namespace

void run(const LiveJob& job, const Observer& observer,
         const std::function<void(const Finished&)>& on_finished) {
  const std::optional<Address> address = Address::parse(job.source);
  check_job(job, address);
  LiveRun(job, address).supervise(observer, on_finished);
}

}  // namespace assay::live
