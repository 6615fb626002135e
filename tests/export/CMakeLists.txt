gputap_add_test(export SOURCES export_test.cpp frames.cpp LIBS gputap::export)
add_dependencies(test-export gputap_command)
target_compile_definitions(test-export PRIVATE
  GPUTAP_COMMAND_FOLDER="$<TARGET_FILE_DIR:gputap_command>"
  GPUTAP_H100_CAPTURES="${PROJECT_SOURCE_DIR}/tests/data/h100")
