# The broker, which the tests and the benchmarks also start in their own processes.
add_library(gputap_command_broker STATIC)
gputap_add_joined(gputap_command_broker sockets
  access.cpp broker.cpp connection.cpp lane.cpp socket_file.cpp)
gputap_add_joined(gputap_command_broker services
  client_service.cpp counter_services.cpp event_service.cpp metrics_ledger.cpp)
target_link_libraries(gputap_command_broker PUBLIC gputap_command_text PRIVATE Boost::headers)

# It answers a few requests a minute, and optimising Beast takes long.
add_library(gputap_command_http OBJECT metrics_server.cpp)
target_compile_options(gputap_command_http PRIVATE -O0)
target_link_libraries(gputap_command_http PRIVATE gputap::core Boost::headers)

target_link_libraries(gputap_command PRIVATE gputap_command_broker gputap_command_http)

# The unit names the command by its path, which is known only once the prefix is.
install(CODE "
  set(GPUTAP_COMMAND \"\${CMAKE_INSTALL_PREFIX}\")
  cmake_path(ABSOLUTE_PATH GPUTAP_COMMAND)
  cmake_path(APPEND GPUTAP_COMMAND [[${CMAKE_INSTALL_BINDIR}]] gputap)
  configure_file([[${CMAKE_CURRENT_SOURCE_DIR}/gputap-broker.service.in]]
                 [[${CMAKE_CURRENT_BINARY_DIR}/gputap-broker.service]] @ONLY)")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gputap-broker.service DESTINATION lib/systemd/system)
install(FILES sysusers.conf DESTINATION lib/sysusers.d RENAME gputap.conf)
