#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <optional>
#include <thread>
#include <utility>

namespace assay::python {

namespace nb = nanobind;

// Releases the GIL for a call. Python kills a daemon thread that asks for it back during shutdown,
// which C++ cannot survive. So at exit such calls are stopped with SystemExit, and waited for.
class Unlocked {
 public:
  Unlocked() {
    if (!std::exchange(watching_, true))
      nb::module_::import_("atexit").attr("register")(nb::cpp_function(&wait_for_calls));
    stop_if_exiting();
    ++calls_;
    state_ = PyEval_SaveThread();
  }
  ~Unlocked() {
    PyEval_RestoreThread(state_);
    --calls_;
  }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;

  // Needs the GIL.
  static void stop_if_exiting() {
    if (exiting_.value_or(std::this_thread::get_id()) == std::this_thread::get_id()) return;
    PyErr_SetNone(PyExc_SystemExit);
    throw nb::python_error();
  }

 private:
  static void wait_for_calls() {
    using namespace std::chrono_literals;
    exiting_ = std::this_thread::get_id();
    const auto deadline = std::chrono::steady_clock::now() + 30s;
    while (calls_ > 0 && std::chrono::steady_clock::now() < deadline) {
      const nb::gil_scoped_release unlocked;
      std::this_thread::sleep_for(2ms);
    }
  }

  // The GIL guards these.
  static inline bool watching_ = false;
  static inline int calls_ = 0;
  static inline std::optional<std::thread::id> exiting_;

  PyThreadState* state_;
};

}  // namespace assay::python
