gputap_add_test(compare SOURCES compare_test.cpp working_times.cpp
  LIBS nlohmann_json::nlohmann_json)
add_dependencies(test-compare gputap_command)
target_compile_definitions(test-compare PRIVATE
  GPUTAP_COMMAND_FOLDER="$<TARGET_FILE_DIR:gputap_command>")

# It writes and reads 7,800 captures.
gputap_add_test(compare-rates SOURCES rates.cpp)
if(NOT GPUTAP_PRECOMPILE)  # Those builds do not run it.
  target_compile_options(test-compare-rates PRIVATE -O2)
endif()
set_tests_properties(compare-rates PROPERTIES LABELS outside TIMEOUT 900)
