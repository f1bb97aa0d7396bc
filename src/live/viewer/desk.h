#pragma once

#include "assay/ptycho/ptycho.h"
#include "live/viewer/explorer.h"
#include "live/viewer/shelf.h"

namespace assay::live {

// Thrown in work that a newer request has made pointless.
struct Superseded {};

// Lets each request of one kind cancel the one before.
class Turns {
 public:
  Index take() { return ++latest_; }
  void check(Index turn) const {
    if (turn != latest_) throw Superseded{};
  }

 private:
  std::atomic<Index> latest_ = 0;
};

// What the page shows of an entry.
struct Shown {
  std::shared_ptr<const ssb::Result> result = {};  // of a stack, only its optics and calibration
  std::shared_ptr<const ptycho::Result> stack = {};
  Index version = 0;
  bool is_rough = false;
  bool is_saved = false;
  std::optional<double> agreement = {};  // on the same frequencies, whatever the optics
};

// An entry that is open. Any thread may call it.
class Desk {
 public:
  // `frames` stands in for a scan that has no file.
  Desk(Entry entry, Recipe recipe, std::shared_ptr<const Frames> frames = {});

  [[nodiscard]] const Entry& entry() const { return entry_; }
  [[nodiscard]] Shown shown() const { return shown_.get(); }
  [[nodiscard]] std::string activity() const;  // the stage that runs, if any
  [[nodiscard]] const ssb::Settings& given() const { return recipe_.job.settings; }

  // Null without a scan, and then `scan_fault` may say why.
  [[nodiscard]] Explorer* explorer() const { return explorer_.get(); }
  [[nodiscard]] const std::string& scan_fault() const { return scan_fault_; }
  Image<float> virtual_image(const Ring& ring, bool moments, bool rough);

  // Finds the optics on the whole scan, or on a region of the image in its scan positions. What
  // `calibration` gives of the voltage, the semiangle and the step is used from now on.
  Shown fit(const ssb::Settings& calibration, std::optional<std::array<Index, 4>> region);

  // Reads the scan, so that the first `render` is quick.
  Shown prepare();
  // A rough image comes from a binned detector, where that is much quicker and loses little.
  Shown render(const std::function<void(ssb::Optics&)>& edit, ssb::Method method, bool rough);

  // Under a name that is free, in `folder` or else beside the entry. `version` must be the one
  // shown.
  std::filesystem::path save(Index version, const std::filesystem::path& folder);

  void cancel();

 private:
  [[nodiscard]] ssb::Settings settings() const;
  const ssb::SSB& engine();
  const ssb::SSB* rough_engine(const ssb::Result& result);
  Shown show(ssb::Result result, bool is_rough, double agreement);
  [[nodiscard]] std::shared_ptr<const ssb::Result> require_result() const;

  Entry entry_;
  Recipe recipe_;
  std::shared_ptr<const Frames> frames_;
  std::unique_ptr<Explorer> explorer_;
  std::string scan_fault_;
  Guarded<Shown> shown_;
  struct Activity {
    std::string stage;
    Clock::time_point time;
  };
  mutable Guarded<Activity> activity_;
  Turns virtual_turns_;
  Turns turns_;
  std::atomic<bool> is_cancelled_ = false;

  std::mutex working_;         // guards the rest
  std::optional<Index> turn_;  // of the work that runs, if it may be cancelled
  ssb::Settings settings_;
  ssb::Fit fitted_;  // with its errors, for when the sliders come back to it
  std::optional<ssb::SSB> engine_;
  std::optional<ssb::SSB> rough_engine_;
  std::optional<Index> rough_bin_;
};

}  // namespace assay::live
