#pragma once

#include "live/sources/sink.h"

namespace assay::live {

// What a Merlin's data port sends, in pieces of any size.
class MerlinStream {
 public:
  void append(Bytes piece);

  // Hands on the next whole message, if there is one. It throws InputError for a malformed one,
  // and can then go on.
  bool take_next(Sink& sink);

  // Forgets a message that was cut off.
  void reset();

 private:
  bool find_prefix();
  void take_frame(std::string_view body, Sink& sink);

  std::string buffer_;
  std::size_t used_ = 0;
  bool is_astray_ = false;  // whether bytes are being passed over in search of a message
  Index acquisitions_ = 0;
  Announcement announced_;
  Index counter_depth_ = 0;
  Index last_number_ = -1;
  std::vector<std::uint8_t> values_;
};

}  // namespace assay::live
