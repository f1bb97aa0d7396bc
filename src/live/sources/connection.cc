#include "live/sources/connection.h"

#include <zmq.hpp>

#include <chrono>

#include "core/reject.h"
#include "core/text.h"
#include "live/sources/dectris.h"
#include "live/sources/merlin.h"

namespace assay::live {
namespace {

using namespace std::chrono_literals;

constexpr int kDectrisPort = 31001;
constexpr int kMerlinPort = 6342;
constexpr int kMessagesAtOnce = 256;
constexpr int kQuietSeconds = 5;  // before TCP asks whether the other end is still there

}  // namespace

std::optional<Address> Address::parse(std::string_view text) {
  const std::size_t mark = text.find("://");
  if (mark == std::string_view::npos) return std::nullopt;
  const std::string scheme = lower_case(text.substr(0, mark));
  std::string_view rest = text.substr(mark + 3);
  if (rest.ends_with('/')) rest.remove_suffix(1);
  const bool has_port = rest.find(':') != std::string_view::npos && !rest.ends_with(']');
  const std::string_view host = has_port ? rest.substr(0, rest.rfind(':')) : rest;
  const int usual = scheme == "dectris" ? kDectrisPort : kMerlinPort;
  const int port = has_port ? parse_number<int>(rest.substr(host.size() + 1)).value_or(0) : usual;
  if ((scheme != "dectris" && scheme != "merlin") || host.empty() ||
      host.find_first_of("/;*@ ") != std::string_view::npos || port < 1 || port > UINT16_MAX)
    reject("A detector's address is dectris://HOST:PORT or merlin://HOST:PORT, not '{}'.", text);
  return Address{scheme == "dectris" ? Kind::dectris : Kind::merlin, std::string(host), port};
}

std::string Address::endpoint() const { return fmt::format("tcp://{}:{}", host, port); }

struct Connection::State {
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] bool is_merlin() const { return address.kind == Address::Kind::merlin; }

  // An event with no reader would block ZeroMQ's own thread.
  void stop_monitor() {
    if (socket) zmq_socket_monitor(socket.handle(), nullptr, 0);
  }

  // A socket of the type `stream` is plain TCP.
  void open() try {
    stop_monitor();
    socket =
        zmq::socket_t(context, is_merlin() ? zmq::socket_type::stream : zmq::socket_type::pull);
    socket.set(zmq::sockopt::linger, 0);
    socket.set(zmq::sockopt::ipv6, address.host.starts_with('['));
    socket.set(zmq::sockopt::maxmsgsize, std::int64_t{kMaxMessageBytes});
    socket.set(zmq::sockopt::tcp_keepalive, 1);
    socket.set(zmq::sockopt::tcp_keepalive_idle, kQuietSeconds);
    socket.set(zmq::sockopt::tcp_keepalive_intvl, 1);
    const std::string events = fmt::format("inproc://events-{}", ++sockets);
    zmq_socket_monitor(socket.handle(), events.c_str(),
                       ZMQ_EVENT_CONNECTED | ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_CONNECT_RETRIED);
    monitor = zmq::socket_t(context, zmq::socket_type::pair);
    monitor.connect(events);
    socket.connect(address.endpoint());
    opens_message = true;
    dropped.reset();
  } catch (const zmq::error_t& error) {
    reject("Cannot connect to {}: {}.", address.endpoint(), error.what());
  }

  void follow_events(Listener& listener) {
    for (zmq::message_t event; monitor.recv(event, zmq::recv_flags::dontwait);) {
      if (!event.more()) continue;  // the second part is the address
      const std::uint16_t what = *event.data<std::uint16_t>();
      dropped = what == ZMQ_EVENT_DISCONNECTED ? std::optional(Clock::now()) : std::nullopt;
      if (what != ZMQ_EVENT_CONNECT_RETRIED) listener.note_connected(what == ZMQ_EVENT_CONNECTED);
    }
  }

  void take(const zmq::message_t& message, Listener& listener) {
    const Bytes bytes(message.data<std::uint8_t>(), message.size());
    const bool is_first = std::exchange(opens_message, !message.more());
    // There, the first part names the peer, and an empty second marks a connection's start or end.
    if (is_merlin() && is_first) return;
    if (is_merlin()) bytes.empty() ? merlin.reset() : merlin.append(bytes);
    for (bool more = true; more;) {
      try {
        more = is_merlin() && merlin.take_next(listener);
        if (!is_merlin()) dectris.take(bytes, is_first, listener);
      } catch (const InputError& fault) {
        listener.note_malformed(fault.what());
      }
    }
  }

  Address address;
  zmq::context_t context = {};
  zmq::socket_t monitor = {};
  zmq::socket_t socket = {};
  Index sockets = 0;
  bool opens_message = true;
  std::optional<Clock::time_point> dropped = {};  // with no new attempt since
  DectrisStream dectris = {};
  MerlinStream merlin = {};
};

Connection::Connection(const Address& address) : state_(new State{address}) { state_->open(); }
Connection::~Connection() { state_->stop_monitor(); }

bool Connection::receive(Listener& listener) try {
  State& state = *state_;
  state.follow_events(listener);
  int count = 0;
  for (zmq::message_t message;
       count < kMessagesAtOnce && state.socket.recv(message, zmq::recv_flags::dontwait); ++count)
    state.take(message, listener);
  if (count > 0) return true;
  // ZeroMQ tries again by itself, unless it ended the connection for breaking the protocol.
  if (state.dropped && State::Clock::now() - *state.dropped > 500ms) {
    listener.note_malformed(
        fmt::format("A message had more than {} bytes, or was not ZeroMQ's.", kMaxMessageBytes));
    state.open();
  }
  std::array<zmq::pollitem_t, 1> awaited{{{state.socket.handle(), 0, ZMQ_POLLIN, 0}}};
  zmq::poll(awaited, 20ms);
  return false;
} catch (const zmq::error_t& error) {
  if (error.num() != EINTR) throw;
  return true;
}

}  // namespace assay::live
