gputap_add_test(command
  SOURCES analysis.cpp changing_pace.cpp culprits.cpp driver_calls.cpp endings.cpp frame_streams.cpp
          gpu_work.cpp kept_files.cpp launchers.cpp
          live.cpp old_captures.cpp process.cpp rare_samples.cpp report_tables.cpp slow_frames.cpp
          slowdowns.cpp traced_passes.cpp
  LIBS gputap_test_recording gputap_command_text gputap::mock nlohmann_json::nlohmann_json)
add_executable(framed-app framed_app.cpp)
target_link_libraries(framed-app PRIVATE gputap::gputap)
add_executable(scripted-app scripted_app.cpp)
target_link_libraries(scripted-app PRIVATE gputap::gputap)
add_dependencies(test-command gputap_command framed-app scripted-app)
target_compile_definitions(test-command PRIVATE
  GPUTAP_COMMAND_FOLDER="$<TARGET_FILE_DIR:gputap_command>"
  FRAMED_APP_FOLDER="$<TARGET_FILE_DIR:framed-app>"
  GPUTAP_H100_CAPTURES="${PROJECT_SOURCE_DIR}/tests/data/h100"
  GPUTAP_VERSION="${PROJECT_VERSION}")

gputap_add_test(playing SOURCES playing.cpp)
add_dependencies(test-playing gputap_command scripted-app)
target_compile_definitions(test-playing PRIVATE
  GPUTAP_COMMAND_FOLDER="$<TARGET_FILE_DIR:gputap_command>"
  FRAMED_APP_FOLDER="$<TARGET_FILE_DIR:scripted-app>")

gputap_add_test(pass-reports SOURCES passes.cpp LIBS gputap_analysis gputap::export)
add_dependencies(test-pass-reports gputap_command)
target_compile_definitions(test-pass-reports PRIVATE
  GPUTAP_H100_CAPTURES="${PROJECT_SOURCE_DIR}/tests/data/h100"
  GPUTAP_COMMAND_FOLDER="$<TARGET_FILE_DIR:gputap_command>")

gputap_add_test(budgets SOURCES budgets.cpp ranges.cpp turns.cpp LIBS nlohmann_json::nlohmann_json)
add_dependencies(test-budgets gputap_command framed-app)
target_compile_definitions(test-budgets PRIVATE
  FRAMED_APP="$<TARGET_FILE:framed-app>"
  GPUTAP_COMMAND_FOLDER="$<TARGET_FILE_DIR:gputap_command>"
  GPUTAP_H100_CAPTURES="${PROJECT_SOURCE_DIR}/tests/data/h100")

gputap_add_test(top SOURCES top.cpp top_screen.cpp LIBS gputap_command_top gputap::mock)
add_dependencies(test-top gputap_command)
target_compile_definitions(test-top PRIVATE
  GPUTAP_COMMAND_FOLDER="$<TARGET_FILE_DIR:gputap_command>"
  GPUTAP_FDINFO_CASES="${PROJECT_SOURCE_DIR}/tests/data/fdinfo")
