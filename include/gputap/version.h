// The release that these headers are of, as one number: 10203 for 1.2.3. Every front door has it.
#pragma once

#define GPUTAP_VERSION_NUMBER 100
