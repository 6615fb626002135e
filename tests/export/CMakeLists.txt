gputap_add_test(export SOURCES export_test.cpp LIBS gputap::export)
