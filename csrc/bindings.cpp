// The Python module shiftright.backends.cpu._native. Its types are in _native.pyi.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <chrono>
#include <cmath>
#include <cstring>
#include <thread>

#include "dispatch.h"
#include "head.h"
#include "program.h"

namespace nb = nanobind;
using namespace shiftright;

namespace {

using ByteRows = nb::ndarray<const uint8_t, nb::ndim<2>, nb::device::cpu>;
using ByteArray = nb::ndarray<nb::numpy, const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using FloatRows = nb::ndarray<float, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
using Vector = std::optional<nb::ndarray<const float, nb::ndim<1>, nb::c_contig, nb::device::cpu>>;
using Integers = std::vector<int>;
using Frames = std::optional<nb::ndarray<const float, nb::ndim<2>, nb::c_contig, nb::device::cpu>>;
using Ranges = std::vector<std::pair<int, int>>;
using BatchFields = std::tuple<Integers, Integers, Integers, Integers, Integers, Integers, Integers, Frames, Integers>;
using ProcessorFields = std::tuple<Integers, Integers, float, std::vector<std::pair<int, float>>, nb::object, Ranges, int,
                                   std::optional<nb::bytes>>;
using FilterFields = std::tuple<double, int, double, double, double, double>;

// Once Python is exiting, it ends any other thread that asks for the GIL, by unwinding its stack.
// Unwinding through C++ would abort the process, so the thread sleeps here until the exit is done.
[[gnu::noinline]] void take_gil(PyThreadState* thread) {
  struct SleepIfUnwound {
    bool armed = true;
    ~SleepIfUnwound() {
      while (armed) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } guard;
  PyEval_RestoreThread(thread);
  guard.armed = false;
}

// Lets other Python threads run, and keeps them out of this runtime. A second caller is refused
// rather than kept waiting, because it could be a signal handler on the first caller's thread.
struct Exclusive {
  explicit Exclusive(Runtime& runtime) : busy(runtime.busy) {
    if (busy.exchange(true)) throw std::runtime_error("the runtime is in use by another call");
    thread = PyEval_SaveThread();
  }
  ~Exclusive() noexcept(false) {
    busy = false;
    take_gil(thread);
  }

  // Runs Python's signal handlers now and then, so that Ctrl-C stops a long pass.
  std::function<void()> signal_poll() const {
    using Clock = std::chrono::steady_clock;
    return [thread = thread, last = Clock::now(), calls = 0]() mutable {
      if (++calls % 4 || Clock::now() - last < std::chrono::milliseconds(100)) return;
      take_gil(thread);
      std::optional<nb::python_error> raised;
      if (PyErr_CheckSignals()) raised.emplace();
      PyEval_SaveThread();
      if (raised) throw std::move(*raised);
      last = Clock::now();
    };
  }

  std::atomic<bool>& busy;
  PyThreadState* thread;
};

std::vector<float> copy(const Vector& values) {
  return values ? std::vector(values->data(), values->data() + values->size()) : std::vector<float>();
}

Matrix to_matrix(const ByteRows& bytes, Element element, bool transposed) {
  const size_t lines = bytes.shape(0), size = element_bytes(element), length = bytes.shape(1) / size;
  require(size > 1, "a matrix holds floating-point values");
  require(lines > 0 && lines <= kMaxWidth && length > 0 && length <= kMaxWidth && bytes.shape(1) % size == 0 &&
              bytes.stride(1) == 1 && bytes.stride(0) >= 0,
          "a matrix must be rows of whole, adjacent elements");
  return {reinterpret_cast<const char*>(bytes.data()), element, int(transposed ? length : lines),
          int(transposed ? lines : length), size_t(bytes.stride(0)), transposed, std::make_shared<ByteRows>(bytes)};
}

Packed to_packed(const std::optional<ByteArray>& bytes) {
  if (!bytes) return {};
  char* data = reinterpret_cast<char*>(const_cast<uint8_t*>(bytes->data()));
  return {Memory(std::make_shared<ByteArray>(*bytes), data), bytes->size()};
}

ByteArray to_array(const Packed& packed) {
  nb::capsule owner(new Memory(packed.data), [](void* memory) noexcept { delete static_cast<Memory*>(memory); });
  return ByteArray(reinterpret_cast<const uint8_t*>(packed.data.get()), {packed.bytes}, owner);
}

Processors to_processors(ProcessorFields& fields) {
  auto& [banned, penalized, penalty, biases, transform, banned_ranges, pooled_from, mask] = fields;
  require(transform.is_none(), "only Python can apply a transform");
  std::vector<uint8_t> allowed;
  if (mask) {
    require(mask->size() > 0, "a mask is shorter than the vocabulary");
    allowed.resize(round_up(mask->size(), kScanBlock / 8));
    std::memcpy(allowed.data(), mask->data(), mask->size());
  }
  return {std::move(banned), std::move(penalized), penalty, std::move(biases), std::move(banned_ranges), pooled_from, std::move(allowed)};
}

// A draw from scores that Python has edited. It needs no runtime, so a search may call it during a pass.
int pick(Vector scores, FilterFields fields, double uniform) {
  require(scores && scores->size() > 0 && scores->size() <= kMaxWidth, "a row has too few or too many scores");
  const auto filters = std::apply([](auto... values) { return Filters{values...}; }, fields);
  filters.check(uniform);
  static const Kernels& kernels = *supported_kernels()[0];
  thread_local Selector selector;
  thread_local std::vector<float> memory;
  memory.resize(LogitRow::stride_for(int(scores->size())));
  LogitRow row(kernels, memory.data(), int(scores->size()));
  std::copy_n(scores->data(), scores->size(), row.values);
  row.summarize();
  return selector.draw(row, filters, uniform);
}

// Its frames stay in `fields`.
Batch to_batch(BatchFields& fields) {
  auto& [token_ids, positions, slots, offsets, previous_slots, memory_slots, output_rows, frames, prompt_lengths] = fields;
  require(!frames || frames->shape(0) == token_ids.size(), "a batch needs a row of frames per token");
  return {std::move(token_ids), std::move(positions), std::move(slots), std::move(offsets), std::move(previous_slots),
          std::move(memory_slots), std::move(output_rows), frames ? Rows{const_cast<float*>(frames->data()), frames->shape(1)} : Rows{},
          std::move(prompt_lengths)};
}

// The queries of one step, row by row, and their answers, query by query.
struct Queries {
  struct Group {
    size_t first, rows;
    size_t limit;  // keep this many of the best candidates; 0 keeps all, in row order
  };

  std::vector<RowQuery> rows;
  std::vector<Group> groups;
  std::vector<FloatRows> outputs;
  std::vector<nb::object> notes;  // keeps the rows' RecentRows alive

  void begin(size_t count, size_t limit) { groups.push_back({rows.size(), count, limit}); }

  nb::list answers() const {
    nb::list all;
    std::vector<std::pair<Candidate, int>> merged;
    for (const Group& group : groups) {
      merged.clear();
      bool is_finite = true;
      for (size_t row = 0; row < group.rows; ++row)
        for (const Candidate& candidate : rows[group.first + row].candidates) {
          merged.emplace_back(candidate, row);
          is_finite &= !std::isnan(candidate.logprob);
        }
      if (group.limit) {
        const auto rank = [](const auto& entry) { return std::tuple(-entry.first.score, entry.second, entry.first.token); };
        const size_t kept = std::min(group.limit, merged.size());
        std::ranges::partial_sort(merged, merged.begin() + kept, {}, rank);
        merged.resize(kept);
      }
      for (size_t row = 0; row < group.rows; ++row)
        for (const Candidate& candidate : rows[group.first + row].likeliest) merged.emplace_back(candidate, ~int(row));
      nb::list answer;
      if (is_finite)
        for (const auto& [candidate, row] : merged)
          answer.append(nb::make_tuple(candidate.score, row, candidate.token, candidate.logprob));
      all.append(answer);
    }
    return all;
  }
};

// Answers the queries from the `hidden` rows that `run` leaves.
template <class Run>
nb::list select(Program& program, const Batch& batch, View hidden, Head& head, Queries& given, Run run) {
  Queries queries = std::exchange(given, {});  // out of other Python threads' reach
  require(program.runtime()->suits(*head.runtime()) && head.width() == hidden.width, "the head does not fit the program");
  for (const FloatRows& out : queries.outputs)
    require(out.shape(1) == size_t(head.vocabulary()), "an array for logits must be [rows, vocabulary]");
  {
    Exclusive exclusive(*program.runtime());
    run(exclusive);
    head.answer(*program.runtime(), program.result(hidden), batch.output_rows, queries.rows);
  }
  return queries.answers();
}

// A pass, with what it needs kept alive.
struct BoundPass {
  std::shared_ptr<Program> program;
  Pass pass;
  Frames frames;
};

// A recording method of Program, which must not run during a replay.
template <class Result, class... Arguments>
auto recording(Result (Program::*method)(Arguments...)) {
  return [method](Program& program, Arguments... arguments) {
    Exclusive exclusive(*program.runtime());
    return (program.*method)(std::move(arguments)...);
  };
}

void bind_values(nb::module_& m) {
  nb::enum_<Element>(m, "Element")
      .value("float32", Element::float32).value("float16", Element::float16)
      .value("bfloat16", Element::bfloat16).value("int8", Element::int8).value("int4", Element::int4);
  nb::enum_<Activation>(m, "Activation")
      .value("none", Activation::none).value("relu", Activation::relu).value("gelu", Activation::gelu)
      .value("gelu_tanh", Activation::gelu_tanh).value("silu", Activation::silu);
  nb::enum_<Scope>(m, "Scope")
      .value("sequence", Scope::sequence).value("causal", Scope::causal).value("memory", Scope::memory);
  nb::class_<View>(m, "View")
      .def(nb::init<int, int, int>())
      .def_ro("buffer", &View::buffer).def_ro("first", &View::first).def_ro("width", &View::width);
  nb::class_<Matrix>(m, "Matrix").def("__init__", [](Matrix* self, ByteRows bytes, Element element, bool transposed) {
    new (self) Matrix(to_matrix(bytes, element, transposed));
  });
}

void bind_state(nb::module_& m) {
  m.def("instruction_sets", [] {
    std::vector<std::string> names;
    for (const Kernels* kernels : supported_kernels()) names.push_back(kernels->name);
    return names;
  });
  nb::class_<Runtime>(m, "Runtime").def("__init__", [](Runtime* self, const std::string& name, int threads) {
    const auto supported = supported_kernels();
    const auto found = std::ranges::find_if(supported, [&](const Kernels* kernels) { return name == kernels->name; });
    require(found != supported.end(), "this processor lacks that instruction set");
    new (self) Runtime(**found, threads);
  }).def("resize", [](Runtime& self, int threads) {
    if (threads == self.pool.size()) return;
    Exclusive exclusive(self);
    self.resize(threads);
  });
  nb::class_<Linear>(m, "Linear")
      .def("__init__", [](Linear* self, std::shared_ptr<Runtime> runtime, int outputs, int inputs, Element element,
                          bool gated, Vector bias, bool rectified, std::optional<ByteArray> stored) {
        const Packed packed = to_packed(stored);
        Exclusive exclusive(*runtime);
        new (self) Linear(runtime, outputs, inputs, element, gated, copy(bias), rectified, packed);
      }, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg("stored").none() = nb::none())
      .def("fill_int4", [](Linear& self, const std::vector<Matrix>& parts, const std::optional<Matrix>& samples, int piece, int pieces) {
        Exclusive exclusive(*self.runtime());
        self.fill_int4(parts, samples, piece, pieces);
      }, nb::arg(), nb::arg().none(), nb::arg("piece") = 0, nb::arg("pieces") = 1)
      .def("swap", [](Linear& self, Linear& other) {
        Exclusive exclusive(*self.runtime());
        self.swap(other);
      })
      .def("packed", [](const Linear& self) { return to_array(self.packed()); })
      .def("balance", [](Linear& self, Vector gains) {
        Exclusive exclusive(*self.runtime());
        self.balance(copy(gains));
      })
      .def("fill", [](Linear& self, int first, const Matrix& part) {
        Exclusive exclusive(*self.runtime());
        self.fill(first, part);
      })
      .def_prop_ro("width", &Linear::width);
  nb::class_<Cache>(m, "Cache")
      .def(nb::init<std::shared_ptr<Runtime>, int, int, int, Element>())
      .def("read_keys", [](const Cache& self, int last, int layer, int head, FloatRows out) {
        require(out.shape(1) == size_t(self.head_size), "a key has another size");
        self.read_keys(last, layer, head, out.shape(0), out.data());
      }, nb::arg(), nb::arg(), nb::arg(), nb::arg().noconvert())
      .def_prop_ro("page_slots", [](const Cache&) { return kPageSlots; })
      .def_prop_ro("page_bytes", &Cache::page_bytes);
  nb::class_<Head>(m, "Head")
      .def(nb::init<std::shared_ptr<Linear>, Matrix, float>())
      .def("share", [](Head& self, std::shared_ptr<Linear> sketch, std::tuple<float, float, int, int> sharing) {
        Exclusive exclusive(*self.runtime());
        self.share(sketch, std::apply([](auto... values) { return Sharing{values...}; }, sharing));
      });
  nb::class_<RecentRows>(m, "RecentRows");
}

void bind_queries(nb::module_& m) {
  using Kind = RowQuery::Kind;
  m.def("pick", pick);
  nb::class_<Queries>(m, "Queries")
      .def(nb::init<>())
      .def("best", [](Queries& self, int count, const std::vector<float>& totals, const std::vector<nb::object>& processors,
                      bool renormalize, std::optional<nb::list> notes) {
        require(processors.empty() || processors.size() == totals.size(), "processors are given for every row or for none");
        if (notes && !notes->size()) notes->append(RecentRows());
        RecentRows* recent = notes ? nb::cast<RecentRows*>((*notes)[0]) : nullptr;
        if (notes) self.notes.push_back((*notes)[0]);
        self.begin(totals.size(), count);
        Processors own;
        for (size_t row = 0; row < totals.size(); ++row) {
          if (!processors.empty() && !(row && processors[row].is(processors[row - 1]))) {  // mostly all rows have the same
            auto fields = nb::cast<ProcessorFields>(processors[row]);
            own = to_processors(fields);
          }
          self.rows.push_back({.kind = Kind::best, .processors = own, .count = count, .total = totals[row],
                               .renormalize = renormalize, .recent = recent});
        }
      }, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("draw", [](Queries& self, double temperature, int top_k, double top_p, double uniform, ProcessorFields processors,
                      double min_p, double typical_p, double epsilon_cutoff) {
        self.begin(1, 0);
        self.rows.push_back({.kind = Kind::draw, .processors = to_processors(processors),
                             .filters = {temperature, top_k, top_p, min_p, typical_p, epsilon_cutoff}, .uniform = uniform});
      })
      .def("add_likeliest", [](Queries& self, int count) {
        require(!self.groups.empty(), "the likeliest tokens are added to a query");
        for (RowQuery& row : std::span(self.rows).subspan(self.groups.back().first)) row.likeliest_count = count;
      })
      .def("given", [](Queries& self, const Integers& tokens) {
        self.begin(tokens.size(), 0);
        for (int token : tokens) self.rows.push_back({.kind = Kind::given, .token = token});
      })
      .def("everything", [](Queries& self, FloatRows out) {
        self.outputs.push_back(out);
        self.begin(out.shape(0), 0);
        for (size_t row = 0; row < out.shape(0); ++row)
          self.rows.push_back({.kind = Kind::everything, .logits = out.data() + row * out.shape(1)});
      }, nb::arg().noconvert());
}

void bind_program(nb::module_& m) {
  nb::class_<Program>(m, "Program")
      .def(nb::init<std::shared_ptr<Runtime>>())
      .def("buffer", recording(&Program::buffer))
      .def("embed", recording(&Program::embed))
      .def("embed_tied", recording(&Program::embed_tied))
      .def("frames", recording(&Program::frames))
      .def("convolve", recording(&Program::convolve))
      .def("add", recording(&Program::add))
      .def("linear", recording(&Program::linear))
      .def("rotate", recording(&Program::rotate))
      .def("store", recording(&Program::store))
      .def("angles", recording(&Program::angles))
      .def("normalize", [](Program& self, View x, Vector gain, Vector bias, bool center, float epsilon, View out) {
        recording(&Program::normalize)(self, x, copy(gain), copy(bias), center, epsilon, out);
      })
      .def("attend", [](Program& self, View queries, std::shared_ptr<Cache> cache, int layer, Scope scope, float scale,
                        Vector bias, int window, View out) {
        recording(&Program::attend)(self, queries, cache, layer, scope, scale, copy(bias), window, out);
      })
      .def("run", [](Program& self, BatchFields fields, const std::vector<View>& results, std::vector<FloatRows> outs) {
        const Batch batch = to_batch(fields);
        require(outs.size() == results.size(), "each result needs an output array");
        Exclusive exclusive(*self.runtime());
        self.run(batch, exclusive.signal_poll());
        for (size_t i = 0; i < outs.size(); ++i) {
          const Rows rows = self.result(results[i]);
          const size_t width = results[i].width;
          require(outs[i].shape(0) == batch.output_rows.size() && outs[i].shape(1) == width,
                  "an output array must be [output rows, width]");
          for (size_t row = 0; row < outs[i].shape(0); ++row)
            std::copy_n(rows[batch.output_rows[row]], width, outs[i].data() + row * width);
        }
      }, nb::arg(), nb::arg(), nb::arg().noconvert())
      .def("select", [](Program& self, BatchFields fields, View hidden, Head& head, Queries& queries) {
        const Batch batch = to_batch(fields);
        return select(self, batch, hidden, head, queries, [&](Exclusive& exclusive) { self.run(batch, exclusive.signal_poll()); });
      });
  nb::class_<BoundPass>(m, "Pass")
      .def("__init__", [](BoundPass* self, std::shared_ptr<Program> program, BatchFields fields) {
        new (self) BoundPass{program, {to_batch(fields)}, std::get<Frames>(fields)};
      })
      .def("advance", [](BoundPass& self, double seconds) {
        Exclusive exclusive(*self.program->runtime());
        return self.program->advance(self.pass, seconds);
      })
      .def("next_product", [](const BoundPass& self) { return self.program->next_product(self.pass); })
      .def("read", [](BoundPass& self, View view, FloatRows out) {
        Exclusive exclusive(*self.program->runtime());
        const Rows rows = self.program->rows_of(self.pass, view);
        require(out.shape(0) == self.pass.batch.token_ids.size() && out.shape(1) == size_t(view.width), "an output array must be [tokens, width]");
        for (size_t row = 0; row < out.shape(0); ++row) std::copy_n(rows[row], view.width, out.data() + row * view.width);
      }, nb::arg(), nb::arg().noconvert())
      .def("select", [](BoundPass& self, View hidden, Head& head, Queries& queries) {
        Program& program = *self.program;
        return select(program, self.pass.batch, hidden, head, queries, [&](Exclusive&) { program.advance(self.pass, INFINITY); });
      });
}

}  // namespace

NB_MODULE(_native, m) {
  nb::set_leak_warnings(false);  // a model that is alive at exit is no leak
  bind_values(m);
  bind_state(m);
  bind_queries(m);
  bind_program(m);
}
