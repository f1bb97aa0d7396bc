#pragma once

#include <list>

#include "live/board.h"
#include "live/layout.h"
#include "live/sources/connection.h"

namespace assay::live {

// Sorts a stream's frames into recordings, and closes those. It never touches the disk.
class Assembler final : public Listener {
 public:
  Assembler(const LiveJob& job, Address::Kind kind, Index first_number, Board& board);

  void announce(Announcement announcement) override;
  void take(const StreamFrame& frame) override;
  void end(std::string_view series) override;
  void note_malformed(std::string_view cause) override;
  void note_connected(bool connected) override;

  // `is_quiet` says that nothing is waiting to be received.
  void close_what_is_due(bool is_quiet);
  void close_all();
  [[nodiscard]] bool has_all_scans() const;

 private:
  struct Scan {
    std::shared_ptr<Recording> recording;  // null once it is closed
    std::optional<Clock::time_point> closes_at;
    FrameSet received;  // when it was closed
  };
  struct Series {
    Announcement announced;
    std::optional<Layout> layout = {};  // from its first frame on
    std::map<Index, Scan> scans = {};
  };

  Series* find_series(std::string_view name);
  void open(const Series& series, const StreamFrame& first, Scan& scan);
  static void wind_up(Scan& scan);
  void close(Scan& scan);

  const LiveJob& job_;
  Address::Kind kind_;
  Index first_number_;
  Board& board_;
  std::list<Series> series_;  // the newest first
  Index opened_ = 0;
  Index closed_ = 0;
  Index strays_ = 0;  // repeated or malformed, outside any scan
  Clock::time_point last_complaint_;
  std::vector<std::uint8_t> values_;
};

}  // namespace assay::live
