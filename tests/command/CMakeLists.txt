gputap_add_test(command
  SOURCES analysis.cpp process.cpp
  LIBS gputap_test_recording gputap_command_text gputap::mock nlohmann_json::nlohmann_json)
add_dependencies(test-command gputap_command)
target_compile_definitions(test-command PRIVATE
  GPUTAP_COMMAND_FOLDER="$<TARGET_FILE_DIR:gputap_command>"
  GPUTAP_VERSION="${PROJECT_VERSION}")
