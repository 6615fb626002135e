gputap_add_test(broker
  SOURCES command.cpp counters.cpp crowd.cpp events.cpp metrics.cpp misbehaviour.cpp
  LIBS gputap_test_no_gpu  # Where a GPU can be read, the tools rightly leave the broker alone.
       gputap_command_broker gputap_test_recording gputap::mock nlohmann_json::nlohmann_json)
add_dependencies(test-broker gputap_command)
target_compile_definitions(test-broker PRIVATE
  GPUTAP_COMMAND_FOLDER="$<TARGET_FILE_DIR:gputap_command>"
  FETCH_PROMETHEUS="${CMAKE_CURRENT_SOURCE_DIR}/fetch-prometheus"
  BROKER_UNIT="${PROJECT_SOURCE_DIR}/tools/command/serve/gputap-broker.service.in")

gputap_add_test_command(broker-outside
  COMMAND test-broker --no-skip --test-suite=outside NEEDS test-broker)
set_tests_properties(broker-outside PROPERTIES LABELS outside TIMEOUT 600)
