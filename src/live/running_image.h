#pragma once

#include "live/board.h"

namespace assay::live {

// Fits the optics on the rows of the newest scan that have come, and images them a strip at a time.
// What is left when a newer scan begins is skipped.
class RunningImage {
 public:
  RunningImage(jobs::SsbJob job, Board& board, std::function<bool()> wants_to_stop);

  // Returns whether there was anything to do.
  bool work();

 private:
  struct Outdated {};

  void begin(const std::shared_ptr<Recording>& recording);
  [[nodiscard]] Index first_rows() const;
  [[nodiscard]] Index longest_strip() const;
  [[nodiscard]] bool wants_fit(Index rows) const;
  void fit(const std::shared_ptr<const Frames>& frames, Index rows);
  [[nodiscard]] std::optional<ssb::Result> follow(const std::shared_ptr<const Frames>& frames,
                                                  Index rows) const;
  [[nodiscard]] std::optional<ssb::Result> glance(const std::shared_ptr<const Frames>& frames,
                                                  Index rows) const;
  [[nodiscard]] ssb::Result fit_rows(const std::shared_ptr<const Frames>& frames, Index rows,
                                     jobs::SsbJob job, bool settles) const;
  void extend(const std::shared_ptr<const Frames>& frames, Index rows);
  void paste(const Image<float>& strip, Index top_row, Index rows);

  jobs::SsbJob job_;
  Board& board_;
  std::weak_ptr<Recording> recording_;
  std::string name_;
  Shape scan_;
  std::shared_ptr<const ssb::Result> carried_;  // from an earlier scan
  std::weak_ptr<const ssb::Result> last_result_;
  std::optional<ssb::Result> shown_;
  mutable bool is_settling_ = false;  // which may take seconds, and so gives way to a newer scan
  Index tried_rows_ = 0;
  Index imaged_rows_ = 0;
  Clock::time_point next_strip_;
};

}  // namespace assay::live
