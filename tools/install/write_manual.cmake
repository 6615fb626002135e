# Writes the man page OUTPUT. COMMAND runs gputap, which describes its subcommands.
execute_process(COMMAND ${COMMAND} __manual OUTPUT_VARIABLE subcommands
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
string(TIMESTAMP date %Y-%m-%d UTC)  # SOURCE_DATE_EPOCH fixes it.
configure_file(${CMAKE_CURRENT_LIST_DIR}/gputap.1.in ${OUTPUT} @ONLY)
file(TOUCH ${OUTPUT})
