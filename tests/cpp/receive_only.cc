// The yardstick of benchmarks/live.py: a client that only receives and decodes.
// Usage: assay_receive_only ADDRESS FRAMES

#include <span>
#include <string>

#include "live/sources/connection.h"

namespace assay::live {
namespace {

struct Decoder final : Listener {
  void announce(Announcement /*announcement*/) override {}
  void take(const StreamFrame& frame) override {
    unpack(frame, values);
    ++frames;
  }
  void end(std::string_view /*series*/) override {}
  void note_malformed(std::string_view /*cause*/) override {}
  void note_connected(bool /*connected*/) override {}

  std::vector<std::uint8_t> values;
  Index frames = 0;
};

}  // namespace
}  // namespace assay::live

int main(int argc, char** argv) try {
  const std::span arguments(argv, argc);
  const auto address =
      arguments.size() == 3 ? assay::live::Address::parse(arguments[1]) : std::nullopt;
  if (!address) return 2;
  assay::live::Connection connection(*address);
  assay::live::Decoder decoder;
  for (const auto wanted = std::stoll(arguments[2]); decoder.frames < wanted;)
    connection.receive(decoder);
  return 0;
} catch (const std::exception&) {
  return 1;
}
