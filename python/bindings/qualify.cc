#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "assay/qualify/compare.h"
#include "shared.h"

namespace assay::python {
namespace {

using qualify::Cause;
using qualify::Manifest;
using qualify::Plan;
using qualify::Record;
using qualify::Run;
using qualify::Side;

using Bytes = nb::ndarray<const std::uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using RawArrays = std::map<std::string, std::tuple<std::string, std::vector<Index>, Bytes>>;

struct Unavailable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

Arrays copy_arrays(const RawArrays& raw) {
  Arrays arrays;
  for (const auto& [name, parts] : raw) {
    const auto& [type, shape, values] = parts;
    const auto bytes = std::as_bytes(std::span(values.data(), values.size()));
    const auto known = find_element_type(type);
    arrays[name] = {
        known.value_or(ElementType::bytes), shape, {bytes.begin(), bytes.end()}, known ? "" : type};
  }
  return arrays;
}

std::string message_of(const nb::python_error& error) {
  const nb::object utf8 = nb::str(error.value()).attr("encode")("utf-8", "backslashreplace");
  return nb::cast<nb::bytes>(utf8).c_str();
}

bool is_unavailable(const nb::python_error& error) {
  return error.matches(nb::module_::import_("assay._qualify").attr("Unavailable"));
}

void run_side(const nb::object& work, Run& run) {
  try {
    work(nb::cast(&run, nb::rv_policy::reference));
  } catch (const nb::python_error& error) {
    if (error.matches(PyExc_KeyboardInterrupt)) throw qualify::Cancelled{std::current_exception()};
    if (is_unavailable(error))
      throw qualify::Failure(Cause::unavailable, "cannot run here: " + message_of(error));
    throw qualify::Failure(Cause::crash, "raised " +
                                             nb::cast<std::string>(error.type().attr("__name__")) +
                                             ": " + message_of(error));
  }
}

Arrays set_up(const nb::object& make, Index size) {
  try {
    return copy_arrays(nb::cast<RawArrays>(make(size)));
  } catch (const nb::python_error& error) {
    if (!is_unavailable(error)) throw;
    throw qualify::Failure(Cause::unavailable, "The inputs cannot be made: " + message_of(error));
  }
}

void bind_plan(nb::module_& module) {
  nb::class_<Run>(module, "Run")
      .def_prop_ro("turn", &Run::turn)
      .def_prop_ro("gated", &Run::gated)
      .def("now", &Run::now)
      .def("add_seconds", &Run::add_seconds)
      .def("exclude_seconds", &Run::exclude_seconds)
      .def("ran_on", &Run::ran_on)
      .def("fell_back", &Run::fell_back)
      .def("output", [](Run& run, const RawArrays& raw) {
        for (auto& [name, array] : copy_arrays(raw)) run.output(name, std::move(array));
      });

  nb::class_<Side>(module, "Side")
      .def("__init__", [](Side* side, const std::string& name, const nb::object& work,
                          const std::vector<std::filesystem::path>& files, const std::string& flags,
                          const std::string& backend) {
        new (side) Side{name, [work](Run& run) { run_side(work, run); }, files, flags, backend};
      });

  nb::class_<Plan>(module, "Plan")
      .def("__init__",
           [](Plan* memory, const Side& baseline, const Side& candidate, const nb::object& make,
              const std::string& gate, const std::map<std::string, std::string>& gates) {
             Plan plan{"", baseline, candidate};
             plan.set_up = [make](Index size) { return set_up(make, size); };
             plan.gate = qualify::parse_gate(gate);
             for (const auto& [glob, text] : gates) plan.gates[glob] = qualify::parse_gate(text);
             new (memory) Plan(std::move(plan));
           })
      .def_rw("name", &Plan::name)
      .def_rw("sizes", &Plan::sizes)
      .def_rw("input_files", &Plan::input_files)
      .def_rw("needs_output", &Plan::needs_output)
      .def_rw("gate_every_run", &Plan::gate_every_run)
      .def_rw("stage", &Plan::stage)
      .def_rw("pairs", &Plan::pairs)
      .def_rw("min_effect", &Plan::min_effect)
      .def_rw("min_sample_s", &Plan::min_sample_s)
      .def_rw("timeout_s", &Plan::timeout_s)
      .def_rw("seed", &Plan::seed);
}

void bind_record(nb::module_& module) {
  nb::class_<Record>(module, "Record")
      .def_static("from_json", &Record::from_json)
      .def("json", &Record::json)
      .def("table", &Record::table)
      .def("markdown", &Record::markdown)
      .def("html", &Record::html)
      .def(
          "save",
          [](const Record& record, const std::filesystem::path& folder, const std::string& stem) {
            const qualify::RecordPaths paths = record.save(folder, stem);
            return std::vector{paths.json, paths.markdown, paths.html};
          },
          ReleaseGil())
      .def(
          "verify", [](const Record& record) { return record.verify(answer_signals()); },
          ReleaseGil());
  module.def("load", &qualify::load, ReleaseGil());
  module.def("prepare_folder", &qualify::prepare_folder);
}

// It keeps the GIL, which both sides need all the time.
Record run_plan(const Plan& plan, const std::optional<std::string>& frozen, bool timed,
                const std::optional<qualify::Clock>& clock, const nb::object& on_interrupt) {
  const qualify::Options options{
      clock.value_or(nullptr), answer_signals(),
      [&](const Record& record) { on_interrupt(nb::cast(record, nb::rv_policy::copy)); }};
  if (!frozen) return timed ? compare(plan, options) : check(plan, options);
  const Manifest manifest = Manifest::from_json(*frozen);
  return timed ? compare(plan, manifest, options) : check(plan, manifest, options);
}

}  // namespace

NB_MODULE(_qualify, module) {
  const nb::exception<Unavailable> unavailable(module, "Unavailable");
  bind_plan(module);
  bind_record(module);
  module.def("copies_past_cache", &qualify::copies_past_cache);
  module.def(
      "freeze", [](const Plan& plan) { return qualify::freeze(plan, answer_signals()).json(); },
      ReleaseGil());
  module.def("run_plan", &run_plan, nb::arg(), nb::arg().none(), nb::arg(), nb::arg().none(),
             nb::arg());
}

}  // namespace assay::python
