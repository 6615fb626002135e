// The tests' one builder of captures, for what a recording cannot be made to hold on demand: a
// reused tid, a lost end, a cut file. Times are nanoseconds after `start_ns`.
#pragma once

#include <gputap/capture/reader.hpp>
#include <gputap/capture/writer.hpp>
#include <gputap/record/scopes/abi.hpp>

#include <support/support.hpp>

namespace gputap::test {

class crafted_capture {
 public:
  static constexpr std::uint64_t start_ns = 40'000'000'000'000'001;  // More than a double holds.
  static constexpr std::uint64_t length_ns = 1'000'000'000;
  static constexpr std::int32_t pid = 700;

  explicit crafted_capture(std::string_view process = "app", bool simulated = false)
      : writer_{*detail::capture_writer::open(path())} {
    add(capture_info{.pid = pid, .process = std::string{process}, .simulated = simulated});
    last_until(0);
    last_until(length_ns);
  }

  // Any record that has a chunk of its own, just as it is given.
  template <class Record>
  void add(const Record& record, std::uint32_t subject = 0) {
    writer_.add(record, subject);
  }

  // Any bytes, after the events so far.
  void add_chunk(detail::chunk_type kind, std::uint32_t subject, std::string_view payload) {
    write_events();
    writer_.add(kind, subject, payload);
  }

  std::string path() const { return folder_ / "crafted.gputap"; }

  void hardware(std::string processor, std::string gpus) {
    add(capture_info{
        .pid = pid, .process = "app", .processor = std::move(processor), .gpus = std::move(gpus)});
  }

  // Later events are this new thread's. The one before has ended.
  void thread(std::int32_t tid, std::string_view name) {
    add(captured_thread{tid, std::string{name}}, threads_);
    thread_ = threads_++;
    write_record(type::thread, 0, {thread_});
  }

  // Gives the name a role, file and line, before its first use.
  void define(const detail::site_definition& site) {
    const auto number = static_cast<std::uint32_t>(sites_.size() + 1);
    sites_.emplace(site.text, number);
    add(site, number);
  }

  void begin(std::uint64_t ns, std::string_view name) {
    event(detail::word::begin, ns, id(name));
    offsets_[id(name)].push_back(next_offset_ - 8);
  }
  void end(std::uint64_t ns, std::string_view name) { end_innermost(ns, id(name)); }
  void mark(std::uint64_t ns, std::string_view name) { event(detail::word::mark, ns, id(name)); }

  // With no stream's name, it is of the thread's own sequence.
  void begin_frame(std::uint64_t ns, std::uint64_t number,
                   frame_stream_kind kind = frame_stream_kind::thread,
                   std::string_view stream = {}) {
    offsets_[0].push_back(next_offset_ + 8);
    record(ns, detail::frame_body{.number = number,
                                  .stream_site = stream.empty() ? 0 : id(stream),
                                  .stream_kind = static_cast<std::uint32_t>(kind)});
  }
  // With its thread's totals so far.
  void begin_frame(std::uint64_t ns, std::uint64_t number, std::uint64_t running_ns,
                   std::uint64_t run_queue_ns) {
    offsets_[0].push_back(next_offset_ + 8);
    record(ns, detail::frame_body{number, running_ns + 1, run_queue_ns + 1});
  }
  void end_frame(std::uint64_t ns) { end_innermost(ns, 0); }

  void scope(std::uint64_t begin_ns, std::uint64_t end_ns, std::string_view name) {
    begin(begin_ns, name);
    end(end_ns, name);
  }

  void plot(std::uint64_t ns, std::string_view name, double value) {
    record(ns, detail::plot_body{id(name), value});
  }

  void speed_probe(std::uint64_t begin_ns, std::uint64_t end_ns) {
    record(end_ns, detail::speed_probe_body{start_ns + begin_ns});
  }

  void gap(std::uint64_t begin_ns, std::uint64_t end_ns, std::uint64_t events, std::uint64_t ends) {
    record(end_ns, detail::gap_body{start_ns + begin_ns, events, ends});
  }

  std::uint32_t counter_set(const std::vector<counter_info>& counters) {
    writer_.add(chunk::counter_set, sets_, detail::encode_counters(counters));
    return sets_++;
  }

  void snapshot(std::uint32_t set, std::uint64_t ns, std::vector<sample> samples) {
    detail::field_writer fields;
    for (sample& one : samples) {
      one.time_ns = start_ns + ns;
      fields.record(one);
    }
    writer_.add(chunk::samples, set, fields.bytes());
  }

  // One value for each of the set's first counters.
  void measure(std::uint64_t ns, std::string_view scope, std::uint32_t set,
               const std::vector<counter_value>& values) {
    std::vector<std::uint64_t> body{
        detail::words_of(detail::measurement_body{set, offsets_[id(scope)].back()})[0]};
    append_values(body, values);
    write_record(type::measurement, ns, body);
  }

  void lose(const loss& lost) { add(detail::loss_totals{0, {lost}}); }
  void problem(const error& failure) { add(failure); }

  void job(gpu_job one) {
    one.start_ns += start_ns;
    for (std::optional<std::uint64_t>* time : {&one.submit_ns, &one.run_ns, &one.end_ns}) {
      if (*time) **time += start_ns;
    }
    add(one);
  }

  void lose_jobs(std::uint64_t ns) { add(detail::job_gap{start_ns + ns}); }

  // Issued and collected at `ns`, on the queue "GL". It may have values, as in `measure`.
  void pass(std::uint64_t ns, std::uint64_t frame, std::string_view name,
            detail::span_result outcome, std::uint32_t set = 0,
            const std::vector<counter_value>& values = {}) {
    const detail::span_issue_body issue{detail::word::from_halves(thread_, ++spans_), id(name),
                                        id("GL"), frame, start_ns + ns};
    record(ns, latest_span_ = issue);
    const auto words = detail::words_of(detail::span_result_body{issue, start_ns + outcome.begin_ns,
                                                                 start_ns + outcome.end_ns,
                                                                 outcome.failure, outcome.flags});
    std::vector<std::uint64_t> body{words.begin(), words.end()};
    if (!values.empty()) body.push_back(set);
    append_values(body, values);
    write_record(type::gpu_result, ns, body);
  }

  struct found_pass {
    std::string_view name;
    std::uint64_t begin_ns = 0;
    std::uint64_t end_ns = 0;
    std::uint16_t flags = detail::span_flag::named_by_app;
    std::vector<std::uint64_t> counts{};  // Of the first counters of the set.
    std::string_view parent{};
    std::uint16_t depth = 0;
  };

  // What `gputap record` found inside the latest `pass`, collected at `ns`.
  void passes_inside(std::uint64_t ns, const std::vector<found_pass>& passes,
                     std::uint32_t set = 0) {
    std::vector<std::uint64_t> body;
    const auto append = [&](const auto& words) {
      body.insert(body.end(), words.begin(), words.end());
    };
    append(detail::words_of(detail::passes_body{latest_span_, set}));
    for (const found_pass& one : passes) {
      const auto known = static_cast<std::uint16_t>((1U << one.counts.size()) - 1);
      append(detail::words_of(detail::pass_words{
          id(one.name), one.parent.empty() ? 0 : id(one.parent), start_ns + one.begin_ns,
          start_ns + one.end_ns, one.flags, one.depth, known, known}));
      append(one.counts);
    }
    write_record(type::gpu_passes, ns, body);
  }

  // For a capture that is longer than `length_ns`.
  void last_until(std::uint64_t ns) { add(detail::clock_anchor{start_ns + ns, start_ns + ns}); }

  void client(const client_event& event) { add(event); }
  void trigger(const captured_trigger& cause) { add(cause); }

  void close() {
    write_events();
    REQUIRE(writer_.finish());
  }

  capture finish() {
    close();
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
    if (!sites_.contains(name)) define({name});
    return sites_.find(name)->second;
  }

  static void append_values(std::vector<std::uint64_t>& body,
                            const std::vector<counter_value>& values) {
    for (std::uint32_t i = 0; i < values.size(); ++i) {
      const auto words = detail::words_of(detail::value_words::encode(i, values[i]));
      body.insert(body.end(), words.begin(), words.end());
    }
  }

  void stamp(std::uint64_t ns, std::uint32_t tag) {
    using namespace detail::word;
    words_.push_back(from_halves(high_half(start_ns + ns), long_tag(type::sync, 0)));
    words_.push_back(from_halves(low_half(start_ns + ns), tag));
    next_offset_ += 16;
  }

  void end_innermost(std::uint64_t ns, std::uint32_t name) {
    stamp(ns, offsets_[name].back() + detail::word::end);
    offsets_[name].pop_back();
  }

  void event(std::uint32_t kind, std::uint64_t ns, std::uint32_t name) {
    stamp(ns, name << detail::word::site_shift | kind);
    if (words_.size() >= 8192) write_events();
  }

  template <class Body>
  void record(std::uint64_t ns, const Body& body) {
    const auto words = detail::words_of(body);
    write_record(Body::type, ns, {words.begin(), words.end()});
  }

  void write_record(type what, std::uint64_t ns, const std::vector<std::uint64_t>& body) {
    const auto length = static_cast<std::uint32_t>(body.size());
    stamp(ns, detail::word::long_tag(what, length));
    words_.insert(words_.end(), body.begin(), body.end());
    next_offset_ += 8 * length;
  }

  void write_events() {
    writer_.write(chunk::events, 0,
                  {reinterpret_cast<const char*>(words_.data()), words_.size() * sizeof words_[0]});
    writer_.flush();
    words_.clear();
  }

  capture open() const {
    result<capture> opened = capture::open(path());
    if (!opened) FAIL(opened.error().message());
    return *std::move(opened);
  }

  scratch_folder folder_;
  detail::capture_writer writer_;
  std::map<std::string, std::uint32_t, std::less<>> sites_;
  std::vector<std::uint64_t> words_;
  std::map<std::uint32_t, std::vector<std::uint32_t>> offsets_;  // Of the open scopes, by name.
  std::uint32_t next_offset_ = 0;
  std::uint32_t threads_ = 0;
  std::uint32_t sets_ = 0;
  std::uint32_t thread_ = 0;
  std::uint32_t spans_ = 0;
  detail::span_issue_body latest_span_{};
};

// A sample that has a reading.
inline sample level(std::uint64_t value) { return {.value = value, .known = true}; }

}  // namespace gputap::test
