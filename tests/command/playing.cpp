// gputap record with no terminal: how it names its captures, --delay, and SIGUSR1.
#include "run_command.hpp"

#include <regex>

namespace gputap::test {
namespace {

struct player {
  scratch_folder folder;

  // The home folder is `home`, and the working folder `work`.
  outcome run(const std::string& script, int status = 0) const {
    outcome ran = shell(folder,
                        "mkdir -p home work; export HOME=$PWD/home; cd work; "
                        "unset SteamAppId SteamGameId; PATH=\"" FRAMED_APP_FOLDER ":$PATH\"; " +
                            script);
    INFO(script, "\n", ran.err);
    REQUIRE(ran.status == status);
    return ran;
  }

  // With "TIME" for each date and time.
  std::string files_in(const std::string& name) const {
    return std::regex_replace(run("LC_ALL=C ls -A ../" + name).out,
                              std::regex{R"(\d{4}-\d\d-\d\d-\d{6})"}, "TIME");
  }
};

const std::string app = "scripted-app frames 5 1";

TEST_CASE_FIXTURE(player, "with no -o, a capture is named after the game and the local time") {
  const std::string now = "$(date +%Y-%m-%d-%H%M%S)";
  run("export TZ=XYZ-11; before=scripted-app-" + now + "; gputap record -- env sh -c '" + app +
      "; true' && printf '%s\\n' $before * scripted-app-" + now + ".z | LC_ALL=C sort -c");
  CHECK(files_in("work") == "scripted-app-TIME.gputap\n");
  CHECK(files_in("home").empty());
}

TEST_CASE_FIXTURE(player, "a name that record makes replaces nothing") {
  run("gputap record -o %n.gputap -- " + app + " && cp scripted-app.gputap ../first");
  run("echo notes > scripted-app-2.gputap; gputap record -o %n.gputap -- " + app);
  CHECK(files_in("work") == "scripted-app-2.gputap\nscripted-app-3.gputap\nscripted-app.gputap\n");
  CHECK(run("cmp scripted-app.gputap ../first && cat scripted-app-2.gputap").out == "notes\n");
}

TEST_CASE_FIXTURE(player, "-o takes each process's name and id") {
  const std::string pids = run("gputap record -o '%n-%p-%%.gputap' -- sh -c '" + app +
                               " & echo $!; wait; echo $$; exec " + app +
                               "' | sed 's/.*/scripted-app-&-%.gputap/' | LC_ALL=C sort")
                               .out;
  CHECK(files_in("work") == pids);
  run("rm *; gputap record -o '100%.gputap' -- " + app);
  CHECK(files_in("work") == "100%.gputap\n");
  check_refused(folder, "gputap record -o %n-%t.gputap -- true", "a % that stands for nothing");
  check_refused(folder, "gputap record -o %n/run.gputap -- true", "in a folder's name");
}

TEST_CASE_FIXTURE(player, "an odd process name makes a plain file name") {
  const std::string script = "gputap record -o %n.gputap -- bash -c 'exec -a \"$0\" " + app + "'";
  for (const char* const name : {"C:\\Games\\My Game.exe", "-rf", "..", "é\x1b[2J"})
    run(std::string{script}.append(" '").append(name).append("'"));
  CHECK(files_in("work") == "My_Game.exe.gputap\n_..gputap\n_rf.gputap\né__2J.gputap\n");
}

TEST_CASE_FIXTURE(player, "under Steam, the capture and the summary go to ~/gputap") {
  // With stacks, the hitch is named after its function if a sample happens to catch it.
  const outcome ran = run("SteamAppId=480 gputap record --no-stacks -- env sh -c '" + app +
                              " frames 40 1 burst 1 frames 40 1; exit 3'",
                          3);
  CHECK(files_in("work").empty());
  CHECK(files_in("home/gputap") == "scripted-app-TIME.gputap\nscripted-app-TIME.txt\n");
  const std::string kept = run("cat ~/gputap/*.txt").out;
  CHECK_CONTAINS(kept, "wrote " + folder / "home/gputap/scripted-app-");
  CHECK(std::regex_search(kept, std::regex{R"(\n  \d\. .*`load`)"}));
  CHECK_CONTAINS(kept, "xdg-open " + folder / "home/gputap/scripted-app-");
  CHECK_CONTAINS(ran.err, "wrote " + folder / "home/gputap/scripted-app-");

  CHECK_CONTAINS(run("SteamGameId=480 gputap record -- true && cat ~/gputap/true-*.txt").out,
                 "nothing was written");
}

TEST_CASE_FIXTURE(player, "under Steam, the summary is kept with -o too, and so is any error") {
  const std::string record = "SteamAppId=1 gputap record ";
  run("mkdir h; " + record + "-o h/%n.gputap -- " + app);
  CHECK_CONTAINS(run("cat h/scripted-app.txt").out, "wrote h/scripted-app.gputap");
  run(record + "-o h/%n.gputap -- ./absent", 127);
  CHECK_CONTAINS(run("cat h/absent.txt").out, "./absent");
  run(record + "-o nowhere/run.gputap -- true", 2);
  CHECK_CONTAINS(run("cat ~/gputap/true-*.txt").out, "nowhere");
  run(record + "--duration 3 -- false", 2);
  CHECK_CONTAINS(run("cat ~/gputap/false-*.txt").out, "not a duration");
}

TEST_CASE_FIXTURE(player, "only a command that was asked to end may have needed longer") {
  const std::string crash = run("ulimit -c 0; gputap record -- sh -c 'kill -SEGV $$'", 139).err;
  CHECK_CONTAINS(crash, "gputap: sh was killed by signal 11 (Segmentation fault).\n");
  CHECK(!contains(crash, "for longer"));
  CHECK_CONTAINS(run("gputap record -- sh -c 'kill $$'", 143).err, "record it for longer");
  CHECK_CONTAINS(run("gputap record --json -- sh -c 'kill $$'", 143).err, R"("killed_by":15,)");
}

TEST_CASE_FIXTURE(player, "a working folder that cannot be written is passed over") {
  run("cd /proc; gputap record -- " + app);
  CHECK(files_in("home/gputap") == "scripted-app-TIME.gputap\nscripted-app-TIME.txt\n");
  run("export TMPDIR=$PWD; cd /proc; HOME=/proc gputap record -- " + app);
  CHECK(files_in("work") == "scripted-app-TIME.gputap\nscripted-app-TIME.txt\n");
  check_refused(folder, "cd /proc; HOME=/proc TMPDIR=/proc gputap record -- true",
                "Name a file with -o");
}

TEST_CASE_FIXTURE(player, "--duration ends a flight recorder that has saved nothing") {
  const std::string endless = " --duration 300ms -- scripted-app frames 100000 5";
  CHECK_CONTAINS(run("gputap record --slow 0.01fps" + endless).err, "nothing triggered");
  // A launcher that draws for a moment has not reached the limit, however long ago that was.
  run("gputap record --slow 1h --duration 2s -- sh -c 'scripted-app; sleep 2.3; exit 5'", 5);
  for (const std::string rate : {"0fps", "-60fps", "fps", "nanfps", "60fps,20ms"})
    check_refused(folder, "gputap record --slow=" + rate + " -- true", "a rate such as 50fps");
}

TEST_CASE_FIXTURE(player,
                  "SIGUSR1 saves the history of a game that hangs, after its ring has wrapped") {
  // The bursts hold 24 MB, and the history 16 MiB. `start` runs its shell at that point.
  std::string bursts;
  for (int i = 0; i < 15; ++i) bursts += " burst 100000";
  const outcome ran = run(
      "exec gputap record --slow call -o run.gputap -- sh -c 'exec scripted-app" + bursts +
          " frames 20 10 start \"kill -USR1 $PPID; until [ -e run-history.gputap ]; do sleep 0.05; "
          "done; kill $$\" frames 1 100000'",
      143);
  CHECK_CONTAINS(ran.err, "1 trigger, 1 saved");
  const std::string report = run("gputap report run-history.gputap").out;
  CHECK(std::regex_search(report,
                          std::regex{R"(\n  item +[89]\d\d,\d\d\d |\n  item +1,0\d\d,\d\d\d )"}));
  CHECK(!contains(report, "DAMAGED"));
}

TEST_CASE_FIXTURE(player, "a SIGUSR1 or a delay that comes to nothing says so") {
  // The command hears the later signal only after record has dealt with the earlier one.
  const std::string asks =
      R"( -- sh -c 'trap "kill \$!; exit 0" USR2; sleep 9 & kill -USR1 $PPID; kill -USR2 $PPID; wait')";
  CHECK_CONTAINS(run("gputap record --slow 1h" + asks).err, "no process was recording");
  CHECK_CONTAINS(run("gputap record" + asks).err, "Cannot trace a frame on SIGUSR1");
  CHECK_CONTAINS(run("gputap record --delay 1ms -- " + app).err,
                 "Leave out --delay if the app has GPUTAP_FRAME but never swaps");
  CHECK(files_in("work").empty());
  check_refused(folder, "gputap record --delay 5 -- true", "--delay `5` is not a duration");
}

}  // namespace
}  // namespace gputap::test
