#pragma once

#include <algorithm>
#include <deque>

#include "live/guarded.h"
#include "live/recording.h"

namespace assay::live {

// A scan's image so far.
struct Preview {
  std::string name;
  std::shared_ptr<const ssb::Result> result;  // its phase is NaN where nothing has been imaged
  Index rows = 0;
  bool is_final = false;
  Index number = 0;  // rises with each
};

// What the threads of a live run tell each other, and the page.
struct Board {
  // For the page alone. Returns false if it has just been said.
  bool remember(const std::string& sentence) {
    constexpr std::size_t kRemembered = 8;
    return recent_notes.with([&](auto& notes) {
      if (std::ranges::count(notes, sentence) > 0) return false;
      if (notes.size() == kRemembered) notes.pop_front();
      notes.push_back(sentence);
      return true;
    });
  }
  // For the terminal alone.
  void announce(const std::string& sentence) {
    unprinted.with([&](auto& notes) { notes.push_back(sentence); });
  }
  void note(const std::string& sentence) {
    if (remember(sentence)) announce(sentence);
  }
  void show(Preview next) {
    preview.with([&](Preview& shown) {
      next.number = shown.number + 1;
      if (next.is_final || !shown.is_final || shown.name != next.name) std::swap(shown, next);
    });
  }

  Guarded<std::deque<std::shared_ptr<Recording>>> unfinished;  // the oldest first
  Guarded<std::shared_ptr<Recording>> newest;
  Guarded<Preview> preview;
  Guarded<std::shared_ptr<const ssb::Result>> last_result;  // with a signal
  Guarded<std::deque<std::string>> recent_notes;
  Guarded<std::vector<std::string>> unprinted;
  Guarded<std::string> disk_fault;  // while frames cannot be written
  std::atomic<bool> connected = false;
  std::atomic<bool> memory_is_full = false;
};

}  // namespace assay::live
