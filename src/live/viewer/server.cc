#include "live/viewer/server.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <httplib.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>

#include <future>
#include <thread>

#include "core/atomic_file.h"
#include "core/os/desktop.h"
#include "core/reject.h"
#include "core/text.h"
#include "live/viewer/requests.h"

namespace assay::embedded {
std::string_view api_js();
std::string_view app_js();
std::string_view charts_js();
std::string_view colours_js();
std::string_view detector_js();
std::string_view index_html();
std::string_view pane_js();
std::string_view sliders_js();
std::string_view style_css();
std::string_view tools_js();
}  // namespace assay::embedded

namespace assay::live {
namespace {

constexpr const char* kLoopback = "127.0.0.1";
constexpr std::size_t kLongestRequest = 16384;
constexpr int kServerThreads = 16;
constexpr int kNiceWhileLive = 8;

constexpr const char* kText = "text/plain; charset=utf-8";

const std::map<std::string_view, std::string_view>& page_files() {
  static const std::map<std::string_view, std::string_view> kFiles{
      {"", embedded::index_html()},           {"api.js", embedded::api_js()},
      {"app.js", embedded::app_js()},         {"charts.js", embedded::charts_js()},
      {"colours.js", embedded::colours_js()}, {"detector.js", embedded::detector_js()},
      {"pane.js", embedded::pane_js()},       {"sliders.js", embedded::sliders_js()},
      {"style.css", embedded::style_css()},   {"tools.js", embedded::tools_js()}};
  return kFiles;
}

std::string draw_token() {
  std::array<unsigned char, 16> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1)
    throw std::runtime_error("The system gave no random bytes.");
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

// Any port will do, since a tunnel may have another at the browser's end.
bool names_this_machine(std::string_view host) {
  const std::size_t colon = host.rfind(':');
  if (colon != std::string_view::npos && parse_number<unsigned>(host.substr(colon + 1)))
    host = host.substr(0, colon);
  return host == kLoopback || host == "[::1]" || equal_in_any_case(host, "localhost");
}

void refuse(httplib::Response& response, int status, const std::string& sentence) {
  response.status = status;
  response.set_content(sentence, kText);
}

}  // namespace

struct Server::State {
  // This runs before a request's body is read.
  [[nodiscard]] bool admits(const httplib::Request& request, httplib::Response& response) const {
    const std::string host = request.get_header_value("Host");
    const bool from_here =
        request.get_header_value_count("Host") == 1 && names_this_machine(host) &&
        (!request.has_header("Origin") || request.get_header_value("Origin") == "http://" + host);
    const bool has_token = request.path.size() >= prefix.size() &&
                           CRYPTO_memcmp(request.path.data(), prefix.data(), prefix.size()) == 0;
    if (!from_here || !has_token) {
      refuse(response, 403, "Open the address that assay printed.");
    } else if (request.has_header("Content-Encoding") || request.has_header("Transfer-Encoding") ||
               request.has_header("Range") ||
               (request.method == "POST" && !request.has_header("Content-Length"))) {
      refuse(response, 400, "A request must be plain, and of a stated length.");
    } else {
      return true;
    }
    response.set_header("Connection", "close");
    return false;
  }

  void send_file(const httplib::Request& request, httplib::Response& response) const {
    const std::string name = request.path.substr(prefix.size());
    const auto file = page_files().find(name);
    if (file == page_files().end()) return refuse(response, 404, "There is no such page.");
    const char* kind = name.empty() ? "html" : name.ends_with(".css") ? "css" : "javascript";
    response.set_content(file->second.data(), file->second.size(),
                         fmt::format("text/{}; charset=utf-8", kind));
  }

  void answer(const httplib::Request& request, httplib::Response& response) try {
    const Json given = Json::parse(request.body, nullptr, false);
    response.body = requests.answer(std::string_view(request.path).substr(prefix.size()), given);
    response.set_header("Content-Type", "application/octet-stream");
  } catch (const Superseded&) {
    response.status = 204;
  } catch (const InputError& refusal) {
    refuse(response, 400, refusal.what());
  } catch (const std::exception& failure) {
    refuse(response, 500, failure.what());
  }

  void configure() {
    using Handled = httplib::Server::HandlerResponse;
    server.new_task_queue = [] { return new httplib::ThreadPool(kServerThreads); };
    server.set_socket_options(os::allow_quick_restart);
    server.set_tcp_nodelay(true)
        .set_payload_max_length(kLongestRequest)
        .set_keep_alive_timeout(1)
        .set_keep_alive_max_count(10000);
    server.set_default_headers({{"Content-Security-Policy",
                                 "default-src 'none'; script-src 'self'; style-src 'self'; "
                                 "connect-src 'self'; img-src data:; "
                                 "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
                                {"Referrer-Policy", "same-origin"},
                                {"X-Content-Type-Options", "nosniff"},
                                {"Cache-Control", "no-store"}});
    server.set_pre_routing_handler([this](const auto& request, auto& response) {
      return admits(request, response) ? Handled::Unhandled : Handled::Handled;
    });
    server.Get(".*", [this](const auto& request, auto& response) { send_file(request, response); });
    server.Post(".*", [this](const httplib::Request& request, httplib::Response& response) {
      answer(request, response);
    });
  }

  Requests requests;
  std::string prefix = "/" + draw_token() + "/";
  httplib::Server server = {};
  int port = 0;
  bool is_stopping = false;
  std::future<void> listening = {};
  std::filesystem::path private_folder = {};
};

Server::Server(const PageOptions& options, Shelf& shelf, Recipe recipe,
               std::filesystem::path folder, Board* board, std::string source)
    : state_(new State{{shelf, std::move(recipe), std::move(folder), board, std::move(source)}}) {
  require_range("port", options.port, 0, UINT16_MAX);
  State& state = *state_;
  state.configure();
  state.port = options.port == 0 ? state.server.bind_to_any_port(kLoopback)
               : state.server.bind_to_port(kLoopback, options.port) ? options.port
                                                                    : -1;
  if (state.port < 0)
    reject("Port {} is taken or closed to this user, so choose another with --port.", options.port);
  // A command's arguments are open to every user, so the browser gets the token through a file.
  if (options.opens_browser) state.private_folder = os::make_temporary_folder("assay-page-");
  if (!state.private_folder.empty()) {
    const std::filesystem::path page = state.private_folder / "open.html";
    write_text(page, fmt::format(R"(<!doctype html><meta http-equiv="refresh" content="0;url={}">)",
                                 address()));
    os::open_in_browser(page);
  }
  state.listening = std::async(std::launch::async, [&state, board] {
    if (board != nullptr) os::lower_thread_priority(kNiceWhileLive);
    state.server.listen_after_bind();
  });
}

Server::~Server() {
  // It cannot be stopped before it has begun.
  do {
    state_->requests.cancel();
    if (state_->server.is_running() && !std::exchange(state_->is_stopping, true))
      state_->server.stop();
  } while (state_->listening.wait_for(std::chrono::milliseconds(5)) != std::future_status::ready);
  std::error_code ignored;
  if (!state_->private_folder.empty()) remove_all(state_->private_folder, ignored);
}

std::string Server::address() const {
  return fmt::format("http://{}:{}{}", kLoopback, state_->port, state_->prefix);
}

void view(const ViewJob& job, const Observer& observer) {
  if (job.inputs.empty()) reject("There is nothing to view.");
  Shelf shelf;
  shelf.add_inputs(job.inputs, job.recipe, observer);
  const Server server(job.page, shelf, job.recipe, job.folder);
  observer.on_page(server.address());
  while (!observer.wants_to_stop()) std::this_thread::sleep_for(std::chrono::milliseconds(20));
}

}  // namespace assay::live
