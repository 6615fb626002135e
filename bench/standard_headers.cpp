// The yardstick for the time to compile one_start.cpp. Changing it changes the unit of the targets.
#include <algorithm>
#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <system_error>
#include <vector>
