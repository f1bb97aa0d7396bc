#pragma once

#include <nlohmann/json_fwd.hpp>

#include "live/sources/sink.h"

// Dectris's two stream formats. The parsers throw InputError for a malformed message, and can then
// take the next.
namespace assay::live {

// Version 2 has one CBOR map in each message.
class DectrisV2 {
 public:
  static bool starts(Bytes message);
  void take(Bytes message, Sink& sink);

 private:
  std::string channel_;  // the first that the series names
};

// The messages of version 2, for a sender.
std::vector<std::uint8_t> start_message(Index series, const FramesInfo& info);
std::vector<std::uint8_t> image_message(Index series, Index number, const FramesInfo& info,
                                        Bytes chunk);
std::vector<std::uint8_t> end_message(Index series);

// Version 1 has parts of JSON, some of which describe a binary part that follows. Senders differ
// in how they group the parts into messages.
class DectrisV1 {
 public:
  [[nodiscard]] bool awaits_values() const {
    return awaited_ == Part::frame || awaited_ == Part::mask || awaited_ == Part::table;
  }
  void take(Bytes part, bool opens_message, Sink& sink);

 private:
  enum class Part { any, settings, description, frame, mask, table };

  void take_header(const nlohmann::json& header, Part awaited, Sink& sink);
  void take_settings(const nlohmann::json& settings);

  Part awaited_ = Part::any;
  Announcement announced_;
  std::string series_;
  StreamFrame described_;
};

class DectrisStream {
 public:
  void take(Bytes part, bool opens_message, Sink& sink) {
    if (opens_message && !first_.awaits_values() && DectrisV2::starts(part))
      return second_.take(part, sink);
    first_.take(part, opens_message, sink);
  }

 private:
  DectrisV1 first_;
  DectrisV2 second_;
};

}  // namespace assay::live
