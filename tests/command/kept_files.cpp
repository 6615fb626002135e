// No output destroys a file, and neither a signal nor a killed run leaves anything behind.
#include "run_command.hpp"
#include "simulated_app.hpp"

#include <command/output_kinds.hpp>
#include <gputap/capture/file_kind.hpp>
#include <gputap/capture/reader.hpp>

#include <csignal>

namespace gputap::test {
namespace {

struct user_files : simulated_app {
  user_files() {
    start();
    for (int i = 0; i < 7; ++i) frame(10ms);
    stop();
  }

  // `begin COMMAND...` returns once the command's app waits, with the app's parent in $parent.
  // `finish` lets that app end. Only one may wait at a time.
  outcome run(const std::string& script, int status = 0) const {
    outcome ran = shell(folder, "ulimit -c 0; umask 022; PATH=\"" FRAMED_APP_FOLDER
                                ":$PATH\";"
                                R"(begin() {
                                     mkfifo .in .out; "$@" <.in >.out & job=$!
                                     exec 8>.in 9<.out; rm .in .out; read parent <&9
                                   }
                                   finish() { exec 8>&-; cat <&9; wait $job; }
                                   )" +
                                    script);
    INFO(script, "\n", ran.err);
    REQUIRE(ran.status == status);
    return ran;
  }

  std::string listing() const { return run("LC_ALL=C ls -A | sed 's/app-[0-9]*/app-PID/'").out; }

  std::uint64_t frames_in(const std::string& pattern) const {
    const result<capture> opened = capture::open(folder / run("printf %s " + pattern).out);
    REQUIRE_MESSAGE(opened, pattern);
    return opened->info().frames_begun;
  }
};

// Each command that writes a file, up to the file's name.
constexpr std::array file_writers{"gputap report run.gputap --html",
                                  "gputap export run.gputap --format pftrace -o",
                                  "gputap export run.gputap --format json -o",
                                  "gputap export run.gputap --format csv -o",
                                  "gputap stat --mock idle --duration 1s -o",
                                  "gputap stat --mock idle --duration 1s -I 500 -o",
                                  "gputap stat --mock idle --duration 1s --json -o"};

TEST_CASE_FIXTURE(user_files, "an output of another kind is refused, before any work") {
  const std::map<std::string, std::string> others{
      {"before.gputap", read_file(path)},
      {"game", "#!/bin/sh\ntouch ran\n"},
      {"index.html", "<!DOCTYPE html>\n<html lang=\"en\">\n<title>Mine</title>\n"},
      {"chrome.json", R"({"traceEvents":[{"ph":"X","name":"mine"}]})"},
      {"system.pftrace", "\n\x04\x50\x01\x68\x01"},
      {"sheet.csv", "kind,name\nfruit,apple\n"}};
  for (const auto& [name, bytes] : others) {
    write_file(folder / name, bytes);
    for (const char* writer : file_writers) {
      check_refused(folder, detail::concat(writer, " ", name), name + ": it exists, and is not ");
    }
    if (name != "before.gputap") {
      check_refused(folder, "gputap record -o " + name + " -- touch ran",
                    "is not a gputap capture. Remove it, or choose another output");
    }
    CHECK((read_file(folder / name) == bytes));
  }
  check_refused(folder, "ln -s game link; gputap record -o link -- touch ran",
                "not a gputap capture");
  check_refused(folder, "gputap stat --mock idle -o game -- touch ran", "it exists");
  check_refused(folder, "gputap report missing --html game", "it exists");
  check_refused(folder, "gputap export missing --format csv -o game", "it exists");
  check_refused(folder, "gputap snapshot --mock idle .", "not empty");
  check_refused(folder, "gputap snapshot --mock idle game", "make game");
  REQUIRE(read_file(folder / "game") == others.at("game"));  // It is about to be run.
  // A flight recorder only names its captures after the output.
  run("chmod +x game; gputap record --slow 1h -o game -- ./game && rm ran");
  CHECK(read_file(folder / "game") == others.at("game"));
  CHECK(listing() ==
        "before.gputap\nchrome.json\ngame\nindex.html\nlink\nrun.gputap\nsheet.csv\nsystem."
        "pftrace\n");
}

TEST_CASE_FIXTURE(user_files,
                  "an empty file or an earlier output is replaced, and keeps its mode") {
  for (const char* writer : file_writers) {
    const outcome ran =
        run(detail::concat(": >out; chmod 600 out; ln -sf out link;", writer,
                           " out && test -s out && chmod 640 out &&", "echo stale >>out &&", writer,
                           " link && ! grep -q stale out && stat -c %a out"));
    CHECK(ran.out == "640\n");
    CHECK(ran.err == "");
  }
  run("rm out; for i in 1 2; do gputap stat --mock idle -o out -- true || exit; done; rm out");
  CHECK(run("gputap record -o link -- framed-app 2 && stat -c %a out").out == "644\n");
  CHECK(run("chmod 600 out; gputap record -o link -- framed-app 3 && stat -c %a out").out ==
        "600\n");
  CHECK(frames_in("out") == 3);
  CHECK(listing() == "link\nout\nrun.gputap\n");
}

TEST_CASE("what the first release wrote, and a count on hardware, are known") {
  CHECK(detail::starts_capture({"\x89GPUTAP\n\1\0\0\0", 12}));
  CHECK(detail::starts_capture("\x89GPU"));
  CHECK_FALSE(detail::starts_capture("\x89GPURNG\n"));
  CHECK(command::starts_counts("\nCounters for `./game`, over 1.00 s\n"));
  CHECK(command::starts_counts("\nCounters for process 12, over 1.00 s\n"));
  CHECK(command::starts_counts(R"({"simulated":false,"whole_run":true,)"));
  CHECK(command::starts_counts("     0.500   1.00 ms  gpu.busy.self    task         card0\n"));
  CHECK_FALSE(command::starts_counts("Counters for sale\n"));
  CHECK_FALSE(command::starts_counts("SIMULATED: all this comes from a simulated GPU\nDevices\n"));
}

TEST_CASE_FIXTURE(user_files, "the draft of a private file is private") {
  const outcome ran = run(R"(: >out; chmod 600 out
      begin gputap stat --mock idle -o out -- framed-app 0 wait
      for fd in /proc/$parent/fd/*; do
        case $(readlink $fd) in "$PWD"/\#* | "$PWD"/.gputap-draft*) stat -Lc %a $fd;; esac
      done; finish
      begin gputap record -o run.gputap -- framed-app 1 wait; stat -c %a .gputap-record-*; finish)");
  CHECK(ran.out == "600\n700\n");
}

TEST_CASE_FIXTURE(user_files, "two records with one output both keep their captures") {
  for (const char* before : {"chmod 600 run.gputap", "rm run.gputap"}) {
    const outcome ran = run(detail::concat(before, R"(
        begin gputap record -o run.gputap -- framed-app 5 wait
        gputap record -o run.gputap -- framed-app 3 && finish && stat -c %a run* | uniq | wc -l)"));
    CHECK(ran.out == "1\n");
    CHECK_CONTAINS(ran.err, "It was left alone, and this run's is run-framed-app-");
    CHECK(listing() == "run-framed-app-PID.gputap\nrun.gputap\n");
    CHECK(frames_in("run.gputap") == 3);
    CHECK(frames_in("run-*") == 5);
    run("rm run-*");
  }
}

TEST_CASE_FIXTURE(user_files, "record leaves its output to a profiler that is writing it") {
  start();
  frame(1ms);
  CHECK_CONTAINS(run("gputap record -o run.gputap -- framed-app 3").err, "It was left alone");
  stop();
  CHECK(frames_in("run.gputap") == 1);
  CHECK(frames_in("run-*") == 3);
}

TEST_CASE_FIXTURE(user_files, "a file that appears or changes meanwhile is kept") {
  run("gputap record -o new.gputap -- sh -c 'framed-app 3; echo mine >new.gputap'");
  CHECK(read_file(folder / "new.gputap") == "mine\n");
  CHECK(frames_in("new-*") == 3);
  run("gputap record -o run.gputap -- sh -c 'framed-app 2; cat new-* >run.gputap'");
  CHECK(frames_in("run.gputap") == 3);
  CHECK(frames_in("run-*") == 2);
  const outcome ran =
      run("gputap stat --mock idle -o a.txt -- sh -c 'echo mine | tee a.txt a-2.txt'");
  CHECK_CONTAINS(ran.err, "this run's is a-3.txt");
  CHECK(run("cat a.txt a-2.txt").out == "mine\nmine\n");
  CHECK_CONTAINS(read_file(folder / "a-3.txt"), "Counters for");
}

TEST_CASE_FIXTURE(user_files, "a file is not replaced while it is locked, nor twice") {
  const detail::replaceable_file first{path, detail::capture_kind};
  const detail::replaceable_file second{path, detail::capture_kind};
  write_file(folder / "first", "1");
  write_file(folder / "second", "2");
  {
    const auto recording =
        detail::capture_writer::open(path, detail::capture_writer::opening::held);
    REQUIRE(recording);
    CHECK(first.replace_with(folder / "first") == EEXIST);
  }
  CHECK(first.replace_with(folder / "first") == 0);
  CHECK(second.replace_with(folder / "second") == EEXIST);
  CHECK(second.move_beside(folder / "second", path) == EEXIST);
  CHECK(read_file(path) == "1");
}

TEST_CASE_FIXTURE(user_files, "a signal that would end record or stat goes to the command") {
  for (int number = 1; number <= SIGRTMAX; ++number) {
    constexpr std::array others{SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU,
                                SIGCONT, SIGCHLD, SIGURG,  SIGWINCH};
    // Of the real-time signals, only the ends of their range are tried.
    if (std::ranges::count(others, number) != 0 ||
        (number > SIGSYS && number != SIGRTMIN && number != SIGRTMAX)) {
      continue;
    }
    const std::string command = detail::concat(" -- sh -c 'echo $GPUTAP_CRASH_RING; kill -",
                                               std::to_string(number), " $PPID; exec sleep 9'");
    CHECK_CONTAINS(
        run("framed-app exec gputap stat --mock idle -e gpu.busy" + command, 128 + number).err,
        "Counters for");
    if (number == SIGUSR1) continue;
    const outcome ran = run("framed-app exec gputap record -o o" + command, 128 + number);
    CHECK_CONTAINS(ran.err, "sh was killed by signal " + std::to_string(number));
    CHECK_FALSE(std::filesystem::exists(std::filesystem::path{ran.out}.parent_path()));
  }
  CHECK(listing() == "run.gputap\n");
}

TEST_CASE_FIXTURE(user_files, "SIGUSR1, a reserved signal or an ignored one ends nothing") {
  // The command hears the later signal only after record has dealt with the earlier ones.
  run(R"(framed-app exec env --ignore-signal=USR2 gputap record -o run.gputap -- \
           env --default-signal sh -c 'trap "kill \$!; exec framed-app 4" 40; sleep 9 &
                  for signal in USR1 USR2 32 33 40; do kill -$signal $PPID; done; wait')");
  CHECK(frames_in("run.gputap") == 4);
}

TEST_CASE_FIXTURE(user_files,
                  "the next record clears up after a killed one, once its app has ended") {
  // From a path with a space, record makes a link folder too.
  const outcome ran = run(R"sh(
      mkdir -p 'a b/bin' tmp/gputap-link-mine .gputap-record-mine; export TMPDIR=$PWD/tmp
      cp "$TEST_BIN/gputap" 'a b/bin'; ln -s "$TEST_BIN/../lib" "$TEST_BIN/../share" 'a b'
      begin 'a b/bin/gputap' record -o run.gputap -- \
        sh -c 'echo "${GPUTAP_CRASH_RING%/*}" >rings; exec framed-app 5 wait'
      count() { ls -d .gputap-record-* tmp/* $(cat rings) 2>/dev/null | wc -l; }
      next() { gputap record -o other.gputap -- true 8>&-; }
      test -n "$(cat rings)" || mkdir -p "$(echo none | tee rings)"
      next; count
      kill -9 $parent; wait $job; next; count
      finish; chmod 600 run.gputap; rmdir none 2>/dev/null
      # Another test's record may be the one that is removing the rings.
      for try in $(seq 100); do next; test $(count) = 2 && break; sleep 0.05; done; count
      stat -c %a run-*; rm -r 'a b' rings; rmdir tmp/gputap-link-mine tmp .gputap-record-mine)sh");
  CHECK(ran.out == "5\n5\n2\n600\n");
  CHECK_CONTAINS(ran.err, "Its capture is now run-rescued.gputap");
  CHECK(listing() == "run-rescued.gputap\nrun.gputap\n");
  CHECK(frames_in("run-rescued.gputap") == 5);
  CHECK(frames_in("run.gputap") == 7);
}

TEST_CASE_FIXTURE(user_files, "a record whose command has yet to record keeps its folders") {
  run(R"(begin gputap record -o run.gputap -- sh -c 'echo; cat; test -d "${GPUTAP_CRASH_RING%/*}/" &&
                                                     framed-app 2'
         gputap record -o other.gputap -- true && finish)");
  CHECK(frames_in("run.gputap") == 2);
}

}  // namespace
}  // namespace gputap::test
