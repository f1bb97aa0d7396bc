#pragma once

#include <memory>

#include "live/sources/sink.h"

namespace assay::live {

struct Address {
  enum class Kind { dectris, merlin };

  // Nothing for text with no "://". Throws InputError if it has one, and is malformed.
  static std::optional<Address> parse(std::string_view text);

  Kind kind;
  std::string host;
  int port;

  [[nodiscard]] std::string endpoint() const;  // as ZeroMQ spells it
};

class Listener : public Sink {
 public:
  virtual void note_malformed(std::string_view cause) = 0;
  virtual void note_connected(bool connected) = 0;
};

// Only receives. It keeps trying to connect, at first and after any break.
class Connection {
 public:
  explicit Connection(const Address& address);
  ~Connection();

  // Hands on what has come, or else waits a moment for more. Returns whether anything had.
  bool receive(Listener& listener);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace assay::live
