# Checks by other people's tools, which may fetch themselves on first use: `ctest -L outside`.
gputap_add_test(perfetto SOURCES perfetto_game.cpp perfetto_test.cpp
  LIBS gputap_test_recording gputap::mock nlohmann_json::nlohmann_json)
set_tests_properties(perfetto PROPERTIES LABELS outside)
add_dependencies(test-perfetto gputap_command)
set(gles_example "")
if(TARGET example-gles-frames)
  add_dependencies(test-perfetto example-gles-frames)
  set(gles_example $<TARGET_FILE:example-gles-frames>)
endif()
target_compile_definitions(test-perfetto PRIVATE
  GPUTAP_COMMAND="$<TARGET_FILE:gputap_command>"
  GLES_EXAMPLE="${gles_example}"
  PERFETTO_SQL="${CMAKE_CURRENT_SOURCE_DIR}/perfetto-sql")

gputap_add_test(real-traces SOURCES real_sensors.cpp real_traces.cpp)
set_tests_properties(real-traces PROPERTIES LABELS outside)
add_dependencies(test-real-traces gputap_command)
target_compile_definitions(test-real-traces PRIVATE
  GPUTAP_COMMAND_FOLDER="$<TARGET_FILE_DIR:gputap_command>")

gputap_add_test(top-terminal SOURCES top_test.cpp)
set_tests_properties(top-terminal PROPERTIES LABELS outside)
add_dependencies(test-top-terminal gputap_command)
target_compile_definitions(test-top-terminal PRIVATE
  GPUTAP_COMMAND_FOLDER="$<TARGET_FILE_DIR:gputap_command>")

gputap_add_test(page SOURCES page_test.cpp LIBS gputap_test_recording gputap::mock)
set_tests_properties(page PROPERTIES LABELS outside)
add_dependencies(test-page gputap_command)
target_compile_definitions(test-page PRIVATE
  GPUTAP_COMMAND_FOLDER="$<TARGET_FILE_DIR:gputap_command>"
  GPUTAP_H100_CAPTURES="${PROJECT_SOURCE_DIR}/tests/data/h100"
  PAGE_CHECKS="${CMAKE_CURRENT_SOURCE_DIR}/page/checks.mjs")
