// Writes a capture word by word, for what a recording cannot be made to hold on demand: a reused
// tid, a lost end, a cut file. Times are nanoseconds after `start_ns`.
#pragma once

#include <gputap/capture/reader.hpp>
#include <gputap/capture/writer.hpp>

#include <support/support.hpp>

namespace gputap::test {

class crafted_capture {
 public:
  static constexpr std::uint64_t start_ns = 40'000'000'000'000'001;  // More than a double holds.
  static constexpr std::uint64_t length_ns = 1'000'000'000;
  static constexpr std::int32_t pid = 700;

  explicit crafted_capture(std::string_view process = "app", bool simulated = false)
      : writer_{*detail::capture_writer::open(path())} {
    capture_info info{.pid = pid, .process = std::string{process}, .simulated = simulated};
    detail::field_writer fields;
    detail::info_fields(fields, info);
    writer_.add(chunk::info, 0, fields.bytes());
    for (const std::uint64_t ns : {start_ns, start_ns + length_ns}) {
      writer_.add(chunk::anchor, 0, detail::field_writer{}(ns, ns).bytes());
    }
  }

  std::string path() const { return folder_ / "crafted.gputap"; }

  void hardware(std::string processor, std::string gpus) {
    const capture_info info{
        .pid = pid, .process = "app", .processor = std::move(processor), .gpus = std::move(gpus)};
    detail::field_writer fields;
    detail::info_fields(fields, info);
    writer_.add(chunk::info, 0, fields.bytes());
  }

  // Later events are this new thread's. The one before has ended.
  void thread(std::int32_t tid, std::string_view name) {
    writer_.add(chunk::thread, threads_, detail::field_writer{}(tid, name).bytes());
    record(type::thread, 0, {threads_++});
  }

  void begin(std::uint64_t ns, std::string_view name) {
    event(detail::word::begin, ns, id(name));
    places_[id(name)].push_back(next_place_ - 8);
  }
  void end(std::uint64_t ns, std::string_view name) { end_innermost(ns, id(name)); }
  void mark(std::uint64_t ns, std::string_view name) { event(detail::word::mark, ns, id(name)); }
  void begin_frame(std::uint64_t ns, std::uint64_t number) {
    record(type::frame, ns, {number});
    places_[0].push_back(next_place_ - 16);
  }
  void end_frame(std::uint64_t ns) { end_innermost(ns, 0); }

  void scope(std::uint64_t begin_ns, std::uint64_t end_ns, std::string_view name) {
    begin(begin_ns, name);
    end(end_ns, name);
  }

  void plot(std::uint64_t ns, std::string_view name, double value) {
    record(type::plot, ns, {id(name), std::bit_cast<std::uint64_t>(value)});
  }

  void gap(std::uint64_t begin_ns, std::uint64_t end_ns, std::uint64_t events, std::uint64_t ends) {
    record(type::gap, end_ns, {start_ns + begin_ns, events, ends});
  }

  std::uint32_t counter_set(const std::vector<counter_info>& counters) {
    writer_.add(chunk::counter_set, sets_, detail::encode_counters(counters));
    return sets_++;
  }

  void snapshot(std::uint32_t set, std::uint64_t ns, std::vector<sample> samples) {
    detail::field_writer fields;
    for (sample& one : samples) {
      one.time_ns = start_ns + ns;
      detail::sample_fields(fields, one);
    }
    writer_.add(chunk::samples, set, fields.bytes());
  }

  // One value for each of the set's first counters.
  void measure(std::uint64_t ns, std::string_view scope, std::uint32_t set,
               const std::vector<counter_value>& values) {
    std::vector<std::uint64_t> body{std::uint64_t{places_[id(scope)].back()} << 32 | set};
    for (std::uint32_t i = 0; i < values.size(); ++i) {
      const auto words = std::bit_cast<std::array<std::uint64_t, detail::value_words::count>>(
          detail::value_words::encode(i, values[i]));
      body.insert(body.end(), words.begin(), words.end());
    }
    record(type::measurement, ns, body);
  }

  void lose(const loss& lost) {
    detail::field_writer fields;
    detail::loss_fields(fields(std::uint64_t{0}), lost);
    writer_.add(chunk::losses, 0, fields.bytes());
  }

  void problem(const error& failure) {
    detail::field_writer fields;
    detail::problem_fields(fields, failure);
    writer_.add(chunk::problem, 0, fields.bytes());
  }

  void job(gpu_job one) {
    one.start_ns += start_ns;
    for (std::optional<std::uint64_t>* time : {&one.submit_ns, &one.run_ns, &one.end_ns}) {
      if (*time) **time += start_ns;
    }
    writer_.add(chunk::jobs, 0, detail::field_writer{}(detail::encode_job(one)).bytes());
  }

  void lose_jobs(std::uint64_t ns) {
    writer_.add(chunk::jobs_lost, 0, detail::field_writer{}(start_ns + ns).bytes());
  }

  // Issued and collected at `ns`, on the queue "GL".
  void pass(std::uint64_t ns, std::uint64_t frame, std::string_view name,
            detail::span_result outcome) {
    outcome.begin_ns += start_ns;
    outcome.end_ns += start_ns;
    const auto words = detail::words_of(
        {0, ++spans_, frame, start_ns + ns, start_ns + ns, id(name), id("GL")}, outcome);
    record(type::gpu_issue, ns, {words.begin(), words.begin() + detail::span_words::issue_count});
    record(type::gpu_result, ns, {words.begin(), words.end()});
  }

  // For a capture that is longer than `length_ns`.
  void last_until(std::uint64_t ns) {
    writer_.add(chunk::anchor, 0, detail::field_writer{}(start_ns + ns, start_ns + ns).bytes());
  }

  void client(const client_event& event) {
    detail::field_writer fields;
    detail::client_fields(fields, event);
    fields(std::string_view{});  // Its pids.
    writer_.add(chunk::clients, 0, detail::field_writer{}(fields.bytes()).bytes());
  }

  void trigger(const captured_trigger& cause) {
    detail::field_writer fields;
    detail::trigger_fields(fields, cause);
    writer_.add(chunk::trigger, 0, fields.bytes());
  }

  capture finish() {
    write_events();
    REQUIRE(writer_.finish());
    return open();
  }

  // As if the app had crashed.
  capture cut() {
    write_events();
    return open();
  }

 private:
  using chunk = detail::chunk_type;
  using type = detail::word::record_type;

  std::uint32_t id(std::string_view name) {
    const auto next = static_cast<std::uint32_t>(names_.size() + 1);
    const auto [entry, added] = names_.try_emplace(std::string{name}, next);
    if (added) writer_.add(chunk::names, next, detail::field_writer{}(name).bytes());
    return entry->second;
  }

  void stamp(std::uint64_t ns, std::uint32_t tag) {
    using namespace detail::word;
    words_.push_back(from_halves(high_half(start_ns + ns), long_tag(type::sync, 0)));
    words_.push_back(from_halves(low_half(start_ns + ns), tag));
    next_place_ += 16;
  }

  void end_innermost(std::uint64_t ns, std::uint32_t name) {
    stamp(ns, places_[name].back() + detail::word::end);
    places_[name].pop_back();
  }

  void event(std::uint32_t kind, std::uint64_t ns, std::uint32_t name) {
    stamp(ns, name << detail::word::name_shift | kind);
    if (words_.size() >= 8192) write_events();
  }

  void record(type what, std::uint64_t ns, const std::vector<std::uint64_t>& body) {
    const auto length = static_cast<std::uint32_t>(body.size());
    stamp(ns, detail::word::long_tag(what, length));
    words_.insert(words_.end(), body.begin(), body.end());
    next_place_ += 8 * length;
  }

  void write_events() {
    writer_.write(chunk::events, 0,
                  {reinterpret_cast<const char*>(words_.data()), words_.size() * sizeof words_[0]});
    words_.clear();
  }

  capture open() const {
    result<capture> opened = capture::open(path());
    if (!opened) FAIL(opened.error().message());
    return *std::move(opened);
  }

  scratch_folder folder_;
  detail::capture_writer writer_;
  std::map<std::string, std::uint32_t> names_;
  std::vector<std::uint64_t> words_;
  std::map<std::uint32_t, std::vector<std::uint32_t>> places_;  // Of the open scopes, by name.
  std::uint32_t next_place_ = 0;
  std::uint32_t threads_ = 0;
  std::uint32_t sets_ = 0;
  std::uint32_t spans_ = 0;
};

// A sample that has a reading.
inline sample level(std::uint64_t value) { return {.value = value, .known = true}; }

}  // namespace gputap::test
