#include <zmq.hpp>

#include <chrono>
#include <thread>

#include "assay/live/live.h"
#include "core/context.h"
#include "core/memory.h"
#include "core/numbers.h"
#include "core/reject.h"
#include "io/hdf5/filters.h"
#include "live/sources/connection.h"
#include "live/sources/dectris.h"

namespace assay::live {
namespace {

using Chunks = std::vector<std::vector<std::uint8_t>>;

// Making a frame takes far longer than a detector's frame time, so all are made first.
Chunks compress_all(Context& context, const Frames& frames) {
  constexpr Index kAtOnce = 16;
  const FramesInfo& info = frames.info();
  Chunks chunks(info.frame_count);
  std::atomic<Index> held = 0;
  context.for_each(divide_up(info.frame_count, kAtOnce), [&](Index task) {
    const Index count = std::min(kAtOnce, info.frame_count - task * kAtOnce);
    std::vector<std::uint8_t> raw(count * info.frame_bytes());
    frames.read(task * kAtOnce, count, raw.data());
    for (Index i = 0; i < count; ++i) {
      auto& chunk = chunks[task * kAtOnce + i] =
          io::encode_bitshuffle_lz4(Bytes(raw).subspan(i * info.frame_bytes(), info.frame_bytes()),
                                    size_of(info.element_type));
      chunk.shrink_to_fit();
      held += std::ssize(chunk);
    }
    require_memory("the stream's frames", static_cast<double>(held), context.memory_limit());
  });
  return chunks;
}

class Sender {
 public:
  Sender(const Address& address, Progress progress) : progress_(std::move(progress)) {
    socket_.set(zmq::sockopt::linger, 0);
    socket_.set(zmq::sockopt::sndtimeo, 50);
    try {
      socket_.bind(address.endpoint());
    } catch (const zmq::error_t& error) {
      reject("Cannot send from {}: {}.", address.endpoint(), error.what());
    }
  }

  void send(const std::vector<std::uint8_t>& message, std::string_view stage, double fraction) {
    do {
      if (progress_) progress_(stage, fraction);
    } while (zmq_send(socket_.handle(), message.data(), message.size(), 0) < 0);
  }

  void deliver_the_rest() { socket_.set(zmq::sockopt::linger, 10'000); }

 private:
  Progress progress_;
  zmq::context_t context_;
  zmq::socket_t socket_{context_, zmq::socket_type::push};
};

}  // namespace

double play(const Frames& frames, const std::string& address, double rate_hz, Index scans,
            const Execution& execution) {
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;
  constexpr Seconds kLongestSleep(0.05);
  const auto where = Address::parse(address);
  if (!where || where->kind != Address::Kind::dectris)
    reject("A stream is played at dectris://HOST:PORT, not at '{}'.", address);
  if (rate_hz != 0) require_range("rate", rate_hz, 0.01, 1e9, "frames a second");
  if (scans < 1) reject("A stream cannot have {} scans.", scans);
  Sender sender(*where, execution.progress);
  Context context(execution);
  std::map<std::string, double> seconds;
  const Chunks chunks = [&] {
    const Context::Stage stage(context, "frames", seconds);
    return compress_all(context, frames);
  }();

  const FramesInfo& info = frames.info();
  const auto total = static_cast<double>(scans * info.frame_count);
  Clock::time_point began;
  double sent = 0;
  for (Index series = 1; series <= scans; ++series) {
    sender.send(start_message(series, info), series == 1 ? "waiting for a client" : "stream",
                sent / total);
    if (series == 1) began = Clock::now();
    for (Index i = 0; i < info.frame_count; ++i, ++sent) {
      // Sleeping a millisecond at least sends the frames in short bursts, as a detector's link
      // does.
      for (Seconds ahead;
           rate_hz > 0 &&
           (ahead = Seconds(sent / rate_hz) - (Clock::now() - began)).count() > 1e-3;) {
        std::this_thread::sleep_for(std::min(ahead, kLongestSleep));
        if (execution.progress) execution.progress("stream", sent / total);
      }
      sender.send(image_message(series, i, info, chunks[i]), "stream", sent / total);
    }
    sender.send(end_message(series), "stream", sent / total);
  }
  sender.deliver_the_rest();
  return total / Seconds(Clock::now() - began).count();
}

}  // namespace assay::live
