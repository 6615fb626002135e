// Converts a capture with the gputap command, and asks Perfetto's trace processor what it finds.
#pragma once

#include <gputap/core/text.hpp>

#include <support/support.hpp>

#include <sys/wait.h>

#include <array>
#include <map>

namespace gputap::test {

struct finished_command {
  int status = 0;
  std::string out;
  std::string err;
};

inline finished_command run_command(const std::vector<std::string>& words) {
  const scratch_folder folder;
  const auto quoted = [](std::string_view word) {
    std::string text = "'";
    for (const char c : word) text += c == '\'' ? "'\\''" : std::string(1, c);
    return text + "' ";
  };
  std::string line;
  for (const std::string& word : words) line += quoted(word);
  line += ">" + quoted(folder / "out") + "2>" + quoted(folder / "err");
  const int status = std::system(line.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_file(folder / "out"),
          read_file(folder / "err")};
}

// Skips the test if not.
inline bool has_trace_processor() {
  static const finished_command probe = run_command({PERFETTO_SQL, "--ui-dir"});
  if (probe.status != 0) skip("perfetto-sql needs Node.js, and micromamba once: " + probe.err);
  return probe.status == 0;
}

inline constexpr std::array<std::string_view, 2> trace_formats{"pftrace", "json"};

inline std::string convert(const std::string& capture_path, std::string_view format,
                           std::vector<std::string> words = {}) {
  std::string trace = detail::concat(capture_path, ".", format);
  words.insert(words.begin(), {GPUTAP_COMMAND, "export", capture_path, "-o", trace});
  const finished_command converted = run_command(words);
  REQUIRE_MESSAGE(converted.status == 0, converted.err);
  return trace;
}

// Tables of rows. Times count from `start_ns`.
//   problems  every statistic that counts a loss or an error, whatever its severity
//   process   its name
//   threads   the name and tid of each that has slices
//   slices    thread: time, duration, depth, name, annotations
//   paths     thread: the names from the outermost slice in, and how many such have ended
//   values    counter, unit, time, value
//   lanes     track, time, name of each slice that is on no real thread
//   verdicts  time, duration and name of each, which the other tables leave out
//   flows     the slice that it leaves, and the name and time of the one that it enters
// `more` may add tables, each as "union all select 'NAME', ROW from ...".
class imported_trace {
 public:
  imported_trace(const std::string& path, std::uint64_t start_ns, std::string_view more = {}) {
    // Each start of the engine is slow, so there is one query. Hex keeps names from needing quotes.
    const std::string sql =
        detail::concat("with given(start) as (select ", std::to_string(start_ns), "),", query, more,
                       ") select kind, hex(ifnull(row, 'NULL')) as hex from everything");
    const finished_command answer = run_command({PERFETTO_SQL, path, sql});
    REQUIRE_MESSAGE(answer.status == 0, answer.err);
    std::string_view lines = answer.out;
    REQUIRE(detail::take_until(lines, '\n') == "kind,hex");
    while (!lines.empty()) {
      std::string& row = tables_[std::string{detail::take_until(lines, ',')}].emplace_back();
      for (auto hex = detail::take_until(lines, '\n'); !hex.empty(); hex.remove_prefix(2)) {
        row += static_cast<char>(std::stoi(std::string{hex.substr(0, 2)}, nullptr, 16));
      }
    }
  }

  const std::vector<std::string>& operator[](const std::string& table) { return tables_[table]; }

 private:
  // Any statistic is a problem, but for two timings. JSON adds "value" to a name with no unit.
  static constexpr std::string_view query = R"sql(
    any_slice as (
      select slice.*, ifnull(thread.name, '') as thread, thread.tid,
             coalesce(nullif(thread.name, ''), track.name, '') as lane
        from slice join track on track.id = slice.track_id
                   left join thread_track on thread_track.id = slice.track_id
                   left join thread using (utid)),
    placed as (select * from any_slice where lane not in ('verdicts', 'slow frames')),
    paths(id, path) as (
      select id, name from slice where parent_id is null
      union all
      select slice.id, path || ' > ' || name from slice join paths on slice.parent_id = paths.id),
    notes as (
      select arg_set_id, group_concat(note, '') as notes from (
        select arg_set_id,
               ' {' || substr(key, instr(key, '.') + 1) ||
               iif(key glob '*.message', '',
                   '=' || coalesce(string_value, int_value, iif(real_value is null, null,
                                                                printf('%.15g', real_value)))) ||
               '}' as note
          from args where key glob 'debug.*' or key glob 'args.*' order by arg_set_id, key)
      group by arg_set_id),
    everything(kind, row) as (
      select 'problems', name || ' ' || value from stats
       where value != 0 and name not in ('guess_trace_type_duration_ns', 'parse_trace_duration_ns')
      union all
      select 'process', name from process where name is not null
      union all
      select distinct 'threads', thread || ' ' || tid from placed where tid is not null
      union all
      select 'slices', thread || ': ' || (ts - start) || ' ' || dur || ' ' || depth || ' ' ||
                       ifnull(name, 'NULL') || ifnull(notes, '')
        from placed left join notes using (arg_set_id), given
      union all
      select 'lanes', lane || ' ' || (ts - start) || ' ' || name from placed, given
       where ifnull(tid, 1 << 23) >= 1 << 23
      union all
      select 'verdicts', (ts - start) || ' ' || dur || ' ' || name from any_slice, given
       where lane = 'verdicts'
      union all
      select 'flows', origin.name || ' > ' || target.name || ' ' || (target.ts - start)
        from flow join slice origin on origin.id = slice_out
                  join slice target on target.id = slice_in, given
      union all
      select 'paths', thread || ': ' || path || ' x' || sum(dur >= 0)
        from placed join paths using (id) group by thread, path
      union all
      select 'values', replace(name, ' value', '') || ifnull(' ' || unit, '') || ' ' ||
                       (ts - start) || ' ' || iif(value is null, 'unknown', printf('%.15g', value))
        from counter join process_counter_track on track_id = process_counter_track.id, given
    )sql";

  std::map<std::string, std::vector<std::string>> tables_;
};

}  // namespace gputap::test
