gputap_add_guest_test(sources
  SOURCES account.cpp broker.cpp failures.cpp outside_tools.cpp
  LIBS gputap::compiled nlohmann_json::nlohmann_json)
